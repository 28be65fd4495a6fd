//! Client certificates, and which servers are trusted.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use testbed::programs;

use super::Outcome::{
    Admin, Fails, Nobody, {self},
};
use super::Rig;
use crate::harness::*;

/// It goes with the shared plane, when the tests end.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = shared().folder.join("certificates");
    std::fs::create_dir(&folder).unwrap();
    folder
});

/// It takes the client certificates that `ca` signed, and shows the serving certificate whose name is asked for.
static PLANE: LazyLock<Plane> = LazyLock::new(start_plane);

fn file(name: &str) -> String {
    FOLDER.join(name).display().to_string()
}

/// Makes `NAME.key` and `NAME.crt`. Without an issuer it signs itself, and without extensions it is of version 1.
fn certify(
    folder: &Path,
    name: &str,
    key: &str,
    subject: &str,
    issuer: Option<&str>,
    extensions: &str,
) {
    let openssl = |line: String| {
        Command::new("openssl")
            .current_dir(folder)
            .args(line.split_whitespace())
            .output()
            .unwrap()
    };
    assert!(
        openssl(format!(
            "req -new -newkey {key} -nodes -keyout {name}.key -subj {subject} -out {name}.csr"
        ))
        .status
        .success()
    );
    std::fs::write(folder.join("extensions"), extensions.replace(' ', "\n")).unwrap();
    let signer = |key: &str| {
        issuer.map_or(format!("-signkey {name}.key"), |issuer| {
            format!("-CA {issuer}.crt -CAkey {issuer}.key {key}")
        })
    };
    let more = if extensions.is_empty() {
        ""
    } else {
        "-extfile extensions"
    };
    // From OpenSSL 3.2 on, version 1 has to be asked for.
    let is_made = extensions.is_empty()
        && openssl(format!(
            "req -x509v1 -in {name}.csr {} -out {name}.crt",
            signer("")
        ))
        .status
        .success();
    assert!(
        is_made
            || openssl(format!(
                "x509 -req -in {name}.csr {} {more} -out {name}.crt",
                signer("-CAcreateserial")
            ))
            .status
            .success()
    );
}

fn start_plane() -> Plane {
    const RSA: &str = "rsa:2048";
    const P521: &str = "ec -pkeyopt ec_paramgen_curve:P-521";
    const CA: &str = "basicConstraints=critical,CA:TRUE";
    let (folder, admin) = (FOLDER.as_path(), "/CN=sre/O=system:masters");
    certify(folder, "ca", P521, "/CN=ca", None, CA);
    certify(folder, "v1", RSA, admin, Some("ca"), "");
    certify(
        folder,
        "ed",
        "ed25519",
        "/CN=nobody",
        Some("ca"),
        "extendedKeyUsage=clientAuth",
    );
    certify(
        folder,
        "p521",
        P521,
        admin,
        Some("ca"),
        "extendedKeyUsage=clientAuth",
    );
    certify(
        folder,
        "curved",
        P521,
        "/CN=a",
        Some("ca"),
        "subjectAltName=DNS:curved",
    );
    certify(
        folder,
        "own",
        RSA,
        "/CN=own",
        None,
        &format!("{CA} subjectAltName=DNS:own"),
    );
    certify(
        folder,
        "twin",
        RSA,
        "/CN=own",
        None,
        &format!("{CA} subjectAltName=DNS:own"),
    );
    certify(
        folder,
        "misused",
        RSA,
        "/CN=b",
        None,
        &format!("{CA} subjectAltName=DNS:misused extendedKeyUsage=clientAuth"),
    );
    let unfit = [
        ("leaf", "basicConstraints=CA:FALSE"),
        ("mute", &format!("{CA} keyUsage=digitalSignature")),
        ("bare", "subjectAltName=DNS:bare"),
    ];
    for (name, extensions) in unfit {
        certify(folder, name, RSA, &format!("/CN={name}"), None, extensions);
    }
    let signers = ["leaf", "mute", "bare", "misused"];
    for name in signers {
        certify(
            folder,
            &format!("by-{name}"),
            P521,
            "/CN=c",
            Some(name),
            &format!("subjectAltName=DNS:by-{name}"),
        );
    }
    let vouched = signers.map(|name| {
        format!(
            "--tls-sni-cert-key={0}.crt,{0}.key",
            file(&format!("by-{name}"))
        )
    });
    for (name, from, until) in [("old", 2001, 2002), ("early", 2998, 2999)] {
        let (key, mut params) = (
            rcgen::KeyPair::generate().unwrap(),
            rcgen::CertificateParams::new([name.to_owned()]).unwrap(),
        );
        (params.not_before, params.not_after) = (
            rcgen::date_time_ymd(from, 1, 1),
            rcgen::date_time_ymd(until, 1, 1),
        );
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        std::fs::write(
            file(&format!("{name}.crt")),
            params.self_signed(&key).unwrap().pem(),
        )
        .unwrap();
        std::fs::write(file(&format!("{name}.key")), key.serialize_pem()).unwrap();
    }
    let served = [
        ("curved", "curved"),
        ("own", "own,alias"),
        ("misused", "misused"),
        ("old", "old"),
        ("early", "early"),
    ];
    let served = served
        .map(|(name, hosts)| format!("--tls-sni-cert-key={0}.crt,{0}.key:{hosts}", file(name)));
    Plane::with_flags(
        &[
            &served[..],
            &vouched,
            &[format!("--client-ca-file={}", file("ca.crt"))],
        ]
        .concat(),
    )
}

fn pair(name: &str) -> Value {
    json!({"client-certificate": file(&format!("{name}.crt")), "client-key": file(&format!("{name}.key"))})
}

fn pem(name: &str) -> String {
    std::fs::read_to_string(file(name)).unwrap()
}

/// In base64, with line breaks.
fn wrapped(text: &str) -> String {
    Vec::from_iter(
        BASE64_STANDARD
            .encode(text)
            .as_bytes()
            .chunks(76)
            .map(String::from_utf8_lossy),
    )
    .join("\n")
}

/// The server shows its certificate for `name`, and both programs trust `authority`.
#[track_caller]
fn shown(rig: &Rig, name: &str, authority: &str, expected: Outcome) {
    rig.both(
        json!({"flags": format!("--tls-server-name {name} --certificate-authority {}.crt", file(authority))}),
        expected,
    );
}

#[test]
fn wrapped_data_and_a_sec1_key() {
    let rig = Rig::new(&PLANE);
    let sec1 = programs::output(Command::new("openssl").args(["ec", "-in", &file("p521.key")]));
    let user = json!({"client-certificate-data": wrapped(&pem("p521.crt")), "client-key-data": wrapped(&sec1)});
    rig.both(json!({"user": user, "cluster": {"certificate-authority-data": wrapped(&PLANE.certificate)}}), Admin);
}

#[test]
fn a_plugin_may_issue_a_certificate() {
    let rig = Rig::new(&PLANE);
    let issued = json!({"clientCertificateData": pem("v1.crt"), "clientKeyData": pem("v1.key")});
    rig.both(
        json!({"user": {"exec": rig.plugin("issue", "", issued)}}),
        Admin,
    );
}

const OTHER_AUTHORITY: Outcome = Fails("another authority");

comparisons! {
    rig on &PLANE;
    a_client_certificate_of_version_1 => rig.both(json!({"user": pair("v1")}), Admin);
    a_client_key_on_p521 => rig.both(json!({"user": pair("p521")}), Admin);
    a_client_key_of_ed25519 => rig.both(json!({"user": pair("ed")}), Nobody);
    flags_replace_the_client_certificate => rig.both(
        json!({
            "user": pair("v1"),
            "flags": format!("--client-certificate {0}.crt --client-key {0}.key", file("ed")),
        }),
        Nobody,
    );
    a_plugin_is_not_run_beside_a_certificate => rig.both(
        json!({"user": with(pair("v1"), json!({"exec": rig.plugin("broken", "exit 1", json!({}))}))}),
        Admin,
    );
    the_key_of_another_certificate => rig.both(
        json!({"user": {"client-certificate": file("v1.crt"), "client-key": file("ed.key")}}),
        Fails("does not belong"),
    );
    a_certificate_with_no_key => rig.both(json!({"user": {"client-certificate": file("v1.crt")}}), Fails("no key"));

    a_server_and_an_authority_on_p521 => shown(&rig, "curved", "ca", Admin);
    a_pinned_server => shown(&rig, "curved", "curved", Admin);
    a_pinned_server_that_is_its_own_authority => shown(&rig, "own", "own", Admin);
    a_pinned_server_whose_signer_is_unfit => shown(&rig, "by-leaf", "by-leaf", Admin);
    a_pinned_server_under_another_name => shown(&rig, "alias", "own", Fails("--tls-server-name"));
    a_pinned_certificate_for_clients => shown(&rig, "misused", "misused", Fails("invalid peer certificate"));
    a_pinned_certificate_that_has_expired => shown(&rig, "old", "old", Fails("has expired"));
    a_pinned_certificate_from_the_future => shown(&rig, "early", "early", Fails("clock"));
    another_authority => shown(&rig, "curved", "own", OTHER_AUTHORITY);
    another_authority_of_the_same_name => shown(&rig, "own", "twin", Fails("invalid peer certificate"));
    a_signer_that_is_no_authority => shown(&rig, "by-leaf", "leaf", OTHER_AUTHORITY);
    a_signer_whose_key_may_not_sign => shown(&rig, "by-mute", "mute", OTHER_AUTHORITY);
    a_signer_with_no_constraints => shown(&rig, "by-bare", "bare", OTHER_AUTHORITY);
    a_signer_for_clients => shown(&rig, "by-misused", "misused", OTHER_AUTHORITY);
    insecure_takes_any_certificate =>
        rig.both(json!({"flags": "--tls-server-name old --insecure-skip-tls-verify"}), Admin);
    insecure_beside_an_authority =>
        rig.both(json!({"cluster": {"insecure-skip-tls-verify": true}}), Fails("leave one out"));
    the_systems_authorities => rig.both(
        json!({"cluster": {"certificate-authority-data": null}, "env": {"SSL_CERT_FILE": "ca.crt"}}),
        Admin,
    );
    the_systems_authorities_lack_it => rig.both(
        json!({"cluster": {"certificate-authority-data": null}, "env": {"SSL_CERT_FILE": file("ca.crt")}}),
        OTHER_AUTHORITY,
    );
    a_server_with_no_tls => rig.both(
        json!({"flags": format!("--server https://127.0.0.1:{}", rig.plain_front.port()), "user": {"token": "t"}}),
        Fails("does not speak TLS"),
    );
}
