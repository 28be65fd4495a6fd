//! Container images, made of this machine's own programs. Nothing is pulled.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::sandbox::PACKAGES;
use crate::programs::output;

/// It has a shell, and by itself waits for SIGTERM.
pub const BUSYBOX: &str = "localhost/busybox:1";

pub(super) fn import_busybox() {
    let root = tempfile::tempdir().unwrap();
    let (program, bin) = (
        Path::new(PACKAGES).join("bin/busybox"),
        root.path().join("bin"),
    );
    fs::create_dir(&bin).unwrap();
    fs::copy(&program, bin.join("busybox")).unwrap();
    for applet in output(Command::new(program).arg("--list"))
        .lines()
        .filter(|name| *name != "busybox")
    {
        symlink("busybox", bin.join(applet)).unwrap();
    }
    let idle = ["sh", "-c", "trap exit TERM; sleep 86400 & wait"];
    import(
        BUSYBOX,
        root.path(),
        json!({"Env": ["PATH=/bin"], "Cmd": idle}),
    );
}

/// An image like our Dockerfile's, of one program with the libraries that it needs. Returns its name.
pub fn import_program(program: &Path) -> String {
    let root = tempfile::tempdir().unwrap();
    let name = program.file_name().unwrap().to_str().unwrap();
    fs::copy(program, root.path().join(name)).unwrap();
    let needed = output(Command::new("ldd").arg(program));
    for library in needed
        .split_whitespace()
        .filter_map(|word| word.strip_prefix('/'))
    {
        let copy = root.path().join(library);
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(Path::new("/").join(library), copy).unwrap();
    }
    let image = format!("localhost/{name}:1");
    import(
        &image,
        root.path(),
        json!({"User": "65532:65532", "Entrypoint": [format!("/{name}")]}),
    );
    image
}

/// Gives containerd a folder as an image of one layer, in the format of `docker save`.
fn import(name: &str, root: &Path, config: Value) {
    let parts = tempfile::tempdir().unwrap();
    let run = |script: &str| {
        output(
            Command::new("sh")
                .args(["-ec", script])
                .arg(root)
                .current_dir(&parts),
        )
    };
    let digest = run(r#"chmod 755 "$0"; tar -C "$0" -cf layer .; sha256sum < layer"#);
    let architecture = if cfg!(target_arch = "aarch64") {
        "arm64"
    } else {
        "amd64"
    };
    let layers = json!({"type": "layers", "diff_ids": [format!("sha256:{}", &digest[..64])]});
    let image =
        json!({"os": "linux", "architecture": architecture, "config": config, "rootfs": layers});
    let manifest = json!([{"RepoTags": [name], "Config": "image", "Layers": ["layer"]}]);
    fs::write(parts.path().join("image"), image.to_string()).unwrap();
    fs::write(parts.path().join("manifest.json"), manifest.to_string()).unwrap();
    run("tar -c manifest.json image layer | ctr --namespace k8s.io images import -");
}
