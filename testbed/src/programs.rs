//! Finds the programs that tests need, or installs them once into a cache.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

const ARGO_CD: &str = "3.4.3";
const ETCD: &str = "3.4.16";
const FLUX: &str = "2.8.8";
const HELM: &str = "4.2.0";
const HELMFILE: &str = "1.5.2";
const PROMETHEUS: &str = "2.34.0";
const TOFU: &str = "1.11.5";

pub fn kubernetes_version() -> String {
    env::var("UNWEDGE_TEST_KUBERNETES").unwrap_or_else(|_| "1.34.3".into())
}

/// The `34` of `1.34.3`.
pub fn kubernetes_minor() -> u32 {
    kubernetes_version()
        .split('.')
        .nth(1)
        .and_then(|minor| minor.parse().ok())
        .expect("a version such as 1.34.3")
}

/// A release download, the file that states its SHA-256, and the program's path in it if it is an archive.
pub struct Download {
    pub url: String,
    pub checksums: String,
    pub member: Option<String>,
}

/// The conda-forge packages that have a program, and its official download.
fn sources(name: &str) -> (Vec<String>, Download) {
    let os = if cfg!(target_os = "macos") {
        "darwin"
    } else {
        "linux"
    };
    let arch = if cfg!(target_arch = "aarch64") {
        "arm64"
    } else {
        "amd64"
    };
    let github = |project: &str, version: &str, archive: String, sums: String, member: String| {
        let base = format!("https://github.com/{project}/releases/download/v{version}");
        Download {
            url: format!("{base}/{archive}"),
            checksums: format!("{base}/{sums}"),
            member: Some(member),
        }
    };
    let goreleaser = |project: &str, version: &str, sums: &str| {
        github(
            project,
            version,
            format!("{name}_{version}_{os}_{arch}.tar.gz"),
            format!("{name}_{version}_{sums}"),
            name.into(),
        )
    };
    let beside = |url: String, suffix: &str, member| Download {
        checksums: format!("{url}{suffix}"),
        url,
        member,
    };
    let kubernetes = |version: &str| {
        beside(
            format!("https://dl.k8s.io/release/v{version}/bin/{os}/{arch}/{name}"),
            ".sha256",
            None,
        )
    };
    match name {
        "etcd" | "etcdctl" => {
            let stem = format!("etcd-v{ETCD}-{os}-{arch}");
            (
                vec![format!("etcd={ETCD}")],
                github(
                    "etcd-io/etcd",
                    ETCD,
                    format!("{stem}.tar.gz"),
                    "SHA256SUMS".into(),
                    format!("{stem}/{name}"),
                ),
            )
        }
        "kubectl" => (
            vec!["kubernetes-client=1.34.3".into()],
            kubernetes("1.34.3"),
        ),
        "argocd" => {
            let base = format!("https://github.com/argoproj/argo-cd/releases/download/v{ARGO_CD}");
            let download = Download {
                url: format!("{base}/argocd-{os}-{arch}"),
                checksums: format!("{base}/cli_checksums.txt"),
                member: None,
            };
            (vec![format!("argocd-cli={ARGO_CD}")], download)
        }
        "flux" => (
            vec![format!("flux={FLUX}")],
            goreleaser("fluxcd/flux2", FLUX, "checksums.txt"),
        ),
        "helmfile" => (
            vec![format!("helmfile={HELMFILE}")],
            goreleaser("helmfile/helmfile", HELMFILE, "checksums.txt"),
        ),
        "helm" => {
            let url = format!("https://get.helm.sh/helm-v{HELM}-{os}-{arch}.tar.gz");
            (
                vec![format!("kubernetes-helm={HELM}")],
                beside(url, ".sha256sum", Some(format!("{os}-{arch}/helm"))),
            )
        }
        "promtool" => {
            let stem = format!("prometheus-{PROMETHEUS}.{os}-{arch}");
            let download = github(
                "prometheus/prometheus",
                PROMETHEUS,
                format!("{stem}.tar.gz"),
                "sha256sums.txt".into(),
                format!("{stem}/{name}"),
            );
            // conda-forge's Prometheus lacks it.
            (Vec::new(), download)
        }
        "tofu" => {
            let packages = vec![
                format!("opentofu={TOFU}"),
                "terraform-provider-kubernetes=3.1.0".into(),
                "terraform-provider-helm=3.1.2".into(),
            ];
            (
                packages,
                goreleaser("opentofu/opentofu", TOFU, "SHA256SUMS"),
            )
        }
        _ => (
            vec![format!("kubernetes-server={}", kubernetes_version())],
            kubernetes(&kubernetes_version()),
        ),
    }
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

/// Runs `install` on a folder of the cache, unless an earlier run finished doing so.
fn cached(key: &str, install: impl FnOnce(&Path)) -> PathBuf {
    let cache = env::var_os("UNWEDGE_TEST_CACHE").map(PathBuf::from);
    let cache = cache.unwrap_or_else(|| env::home_dir().unwrap().join(".cache/unwedge-test"));
    fs::create_dir_all(&cache).unwrap();
    let (folder, done) = (cache.join(key), cache.join(format!("{key}.done")));
    if !done.exists() {
        let lock = File::create(cache.join("lock")).unwrap();
        lock.lock().unwrap();
        if !done.exists() {
            eprintln!("installing {key} into {}", cache.display());
            let _ = fs::remove_dir_all(&folder);
            install(&folder);
            File::create(done).unwrap();
        }
    }
    folder
}

/// Runs a command to its end and returns what it printed.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let result = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] =
        [result.stdout, result.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(
        result.status.success(),
        "{command:?} failed:\n{stdout}\n{stderr}"
    );
    stdout
}

pub fn find(name: &str) -> PathBuf {
    let named = env::var_os("UNWEDGE_TEST_BIN")
        .map(|folder| Path::new(&folder).join(name))
        .filter(|path| path.is_file());
    // A server on PATH is of any version, so is passed over when one was asked for.
    let pinned = name.starts_with("kube-") && env::var_os("UNWEDGE_TEST_KUBERNETES").is_some();
    if let Some(path) = named.or_else(|| on_path(name).filter(|_| !pinned)) {
        return path;
    }
    let (packages, download) = sources(name);
    let installed = if name == "promtool" {
        from_debian("prometheus").map(|root| root.join("usr"))
    } else {
        from_conda(&packages)
    };
    let folder = installed.unwrap_or_else(|| {
        let key = format!(
            "{name}-{}",
            &hex::encode(Sha256::digest(&download.url))[..8]
        );
        cached(&key, |folder| {
            fetch(&download, &folder.join("bin").join(name))
                .unwrap_or_else(|error| panic!("cannot install {name}: {error}"));
        })
    });
    folder.join("bin").join(name)
}

/// `None` on any other system than Debian. Its relatives have other things under some names.
fn from_debian(package: &str) -> Option<PathBuf> {
    let release = fs::read_to_string("/etc/os-release").ok()?;
    release
        .lines()
        .any(|line| line == "ID=debian")
        .then(|| from_apt(&[package]))
}

/// What a real node runs on. Installing them would also start their services.
pub fn node_packages() -> PathBuf {
    from_apt(&["containerd", "runc", "busybox-static", "python3-grpcio"])
}

/// A folder with the files of these packages, and of those that they need and this system lacks. It takes no root and
/// changes nothing outside the cache.
fn from_apt(packages: &[&str]) -> PathBuf {
    cached(&format!("debian-{}", packages.join("-")), |folder| {
        let scratch = tempfile::tempdir().unwrap();
        let [lists, archives] = ["lists", "archives"].map(|name| scratch.path().join(name));
        let mut options = vec![
            "-oDebug::NoLocking=1".to_owned(),
            "-oDir::Cache::pkgcache=".into(),
            "-oDir::Cache::srcpkgcache=".into(),
        ];
        for (option, path) in [
            ("Dir::State::Lists", &lists),
            ("Dir::Cache::Archives", &archives),
        ] {
            fs::create_dir_all(path.join("partial")).unwrap();
            options.push(format!("-o{option}={}", path.display()));
        }
        output(Command::new("apt-get").args(&options).arg("update"));
        output(
            Command::new("apt-get")
                .args(&options)
                .args([
                    "install",
                    "--yes",
                    "--download-only",
                    "--reinstall",
                    "--no-install-recommends",
                ])
                .args(packages),
        );
        for archive in fs::read_dir(&archives)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            if archive.extension().is_some_and(|ending| ending == "deb") {
                output(
                    Command::new("dpkg-deb")
                        .arg("--extract")
                        .arg(archive)
                        .arg(folder),
                );
            }
        }
    })
}

/// The environment with these packages; `None` without an installer.
fn from_conda(packages: &[String]) -> Option<PathBuf> {
    let installer = ["micromamba", "mamba", "conda"]
        .into_iter()
        .find_map(on_path)?;
    Some(cached(&packages.join("-").replace('=', "-"), |folder| {
        let create = [
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "-c",
            "conda-forge",
            "-p",
        ];
        output(
            Command::new(installer)
                .args(create)
                .arg(folder)
                .args(packages),
        );
    }))
}

/// Redis has no official binaries, so it comes from the system or from conda-forge.
pub fn redis() -> PathBuf {
    on_path("redis-server").unwrap_or_else(|| {
        from_conda(&["redis-server".into()])
            .expect("install redis-server or micromamba")
            .join("bin/redis-server")
    })
}

/// The words that start Chromium. `UNWEDGE_TEST_CHROMIUM` names one that is not on `PATH`.
pub fn chromium() -> Vec<OsString> {
    let named = env::var_os("UNWEDGE_TEST_CHROMIUM").map(PathBuf::from);
    if let Some(path) = named.or_else(|| {
        ["google-chrome", "chromium", "chromium-browser"]
            .into_iter()
            .find_map(on_path)
    }) {
        return vec![path.into()];
    }
    let root = from_debian("chromium").expect("install Chromium or Chrome");
    let libraries = format!("lib/{}-linux-gnu", env::consts::ARCH);
    let folders = [
        root.join("usr").join(&libraries),
        root.join("usr").join(&libraries).join("pulseaudio"),
        root.join(&libraries),
    ];
    let mut search_path = OsString::from("LD_LIBRARY_PATH=");
    search_path.push(env::join_paths(folders).unwrap());
    vec![
        "env".into(),
        search_path,
        root.join("usr/lib/chromium/chromium").into(),
    ]
}

/// A program from PyPI, in a virtual environment of its own.
fn from_pypi(program: &str, requirement: &str) -> PathBuf {
    let folder = cached(program, |folder| {
        output(Command::new("python3").args(["-m", "venv"]).arg(folder));
        output(Command::new(folder.join("bin/pip")).args(["install", "--quiet", requirement]));
    });
    folder.join("bin").join(program)
}

/// The operator framework.
pub fn kopf() -> PathBuf {
    from_pypi("kopf", "kopf>=1.37,<2")
}

/// A stand-in for AWS.
pub fn moto() -> PathBuf {
    from_pypi("moto_server", "moto[server]>=5.2,<6")
}

/// `aws`, `gcloud` or `az`. One on `PATH` is passed over, since it may be logged in.
pub fn cloud_cli(name: &str) -> PathBuf {
    let package = match name {
        "aws" => "awscli=2",
        "gcloud" => "google-cloud-sdk",
        _ => return from_pypi(name, "azure-cli"),
    };
    from_conda(&[package.into()])
        .expect("install micromamba")
        .join("bin")
        .join(name)
}

/// Downloads a program to `path`. Nothing is unpacked or kept unless the checksum agrees.
pub fn fetch(download: &Download, path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let agent = crate::api::agent(None);
    let get = |url: &str| {
        agent
            .get(url)
            .call()?
            .body_mut()
            .with_config()
            .limit(u64::MAX)
            .read_to_vec()
    };
    let (bytes, sums) = (
        get(&download.url)?,
        String::from_utf8(get(&download.checksums)?)?,
    );
    let file_name = download.url.rsplit('/').next().unwrap_or_default();
    let stated = sums
        .lines()
        .find(|line| line.ends_with(file_name) || !line.trim().contains(' '));
    if stated.and_then(|line| line.split_whitespace().next())
        != Some(&hex::encode(Sha256::digest(&bytes)))
    {
        return Err(format!(
            "{} does not have the checksum that {} states",
            download.url, download.checksums
        )
        .into());
    }
    fs::create_dir_all(path.parent().ok_or("no folder")?)?;
    match &download.member {
        None => fs::write(path, bytes)?,
        Some(member) => {
            let scratch = tempfile::tempdir()?;
            fs::write(scratch.path().join("archive"), bytes)?;
            output(
                Command::new("tar")
                    .args(["-xzf", "archive", member])
                    .current_dir(scratch.path()),
            );
            fs::copy(scratch.path().join(member), path)?;
        }
    }
    Ok(fs::set_permissions(
        path,
        fs::Permissions::from_mode(0o755),
    )?)
}
