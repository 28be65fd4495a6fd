//! The `age` keys with which backups' secret values are sealed and opened.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use age::pq::Identity;
use age::secrecy::ExposeSecret;
use etcetera::BaseStrategy;

use super::disk::{folder_of, open_private};
use super::seal::{PrivateKey, PublicKey};
use crate::error::{Error, Result};
use crate::input::Source;
use crate::model::BackupSecrets;

pub const RECIPIENT_VARIABLE: &str = "UNWEDGE_BACKUP_RECIPIENT";

/// What becomes of the secret values in a run's backups.
#[derive(Clone)]
pub enum Secrecy {
    Sealed(PublicKey),
    /// Sealed with a key that is made in this file once there is something to seal.
    Unmade(PathBuf),
    Clear,
    /// On request.
    Omitted,
    /// Left out, because no key can be kept, for this reason.
    Keyless(String),
}

/// The user's own key file. On Windows, the folder that has our name is the log's.
pub fn default_path() -> Option<PathBuf> {
    let folder = if cfg!(windows) {
        "unwedge-keys"
    } else {
        "unwedge"
    };
    Some(
        etcetera::choose_base_strategy()
            .ok()?
            .config_dir()
            .join(folder)
            .join("backup-key.txt"),
    )
}

/// Reads a file as `age-keygen` writes it. It may hold several keys, and has none if it does not exist.
pub fn identities(path: &Path) -> Result<Vec<PrivateKey>> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    let source = Source::read(path)?;
    let mut keys = Vec::new();
    for (number, line) in (1..).zip(source.text.lines().map(str::trim)) {
        if !line.is_empty() && !line.starts_with('#') {
            keys.push(line.parse().map_err(|_| {
                source
                    .error(format!("line {number} is no age key"))
                    .hint("a key begins with AGE-SECRET-KEY-")
            })?);
        }
    }
    if keys.is_empty() {
        return Err(source
            .error("it holds no key")
            .hint("put the key back, or remove the file to have a new one made"));
    }
    Ok(keys)
}

impl Secrecy {
    pub fn keeps_values(&self) -> bool {
        !matches!(self, Self::Omitted | Self::Keyless(_))
    }

    /// Makes nothing, so that a dry run can say what a real one would do.
    pub fn choose(wish: BackupSecrets, log: Option<&Path>) -> Result<Self> {
        match wish {
            BackupSecrets::Clear => Ok(Self::Clear),
            BackupSecrets::None => Ok(Self::Omitted),
            BackupSecrets::Sealed => Self::sealing(
                std::env::var(RECIPIENT_VARIABLE).unwrap_or_default().trim(),
                default_path(),
                log,
            ),
        }
    }

    fn sealing(recipient: &str, key: Option<PathBuf>, log: Option<&Path>) -> Result<Self> {
        if !recipient.is_empty() {
            // The value is not quoted, since it may be the private key by mistake.
            return recipient.parse().map(Self::Sealed).map_err(|_| {
                Error::usage(format!("{RECIPIENT_VARIABLE} is no public key of age"))
                    .hint("it begins with age1, and `age-keygen -y KEYFILE` prints it")
            });
        }
        let Some(key) = key else {
            return Ok(Self::Keyless("there is no home folder for a key".into()));
        };
        let folder = folder_of(&key);
        if log.is_some_and(|log| real_path(folder_of(log)) == real_path(folder)) {
            return Ok(Self::Keyless(format!(
                "their key would be beside the log, in {}",
                folder.display()
            )));
        }
        if let Some(own) = identities(&key)?.first() {
            return Ok(Self::Sealed(own.public()));
        }
        let nearest = folder
            .ancestors()
            .find(|folder| folder.exists())
            .unwrap_or(folder);
        Ok(match tempfile::tempfile_in(nearest) {
            Ok(_) => Self::Unmade(key),
            Err(error) => Self::Keyless(format!(
                "no key can be made in {} ({})",
                folder.display(),
                error.kind()
            )),
        })
    }
}

fn real_path(path: &Path) -> Option<PathBuf> {
    path.canonicalize().or(std::path::absolute(path)).ok()
}

/// Writes by way of `draft`, so that the file appears whole and replaces none that is there.
fn write_new(path: &Path, draft: &Path, text: &str) -> std::io::Result<()> {
    let mut file = open_private(draft, OpenOptions::new().write(true))?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    tempfile::TempPath::try_from_path(draft)?
        .persist_noclobber(path)
        .map_err(|error| error.error)?;
    // Opening it syncs its folder, without which a crash could lose the key and keep what it has sealed.
    open_private(path, OpenOptions::new().append(true))?;
    Ok(())
}

/// Makes the key file, unless another run has just done so.
pub(super) fn make(path: &Path) -> Result<PublicKey> {
    let key = Identity::generate();
    let text = format!(
        "# Opens the secret values in unwedge's backups. Keep a copy, apart from the audit log.\n# public key: {}\n{}\n",
        key.to_public(),
        key.to_string().expose_secret()
    );
    let draft = path.with_added_extension(format!("{:x}.tmp", fastrand::u32(..)));
    let written = write_new(path, &draft, &text);
    let _ = std::fs::remove_file(&draft);
    // Only a key that can be read back may seal anything. It is another run's if that one came first.
    if let Some(saved) = identities(path)?.first() {
        return Ok(saved.public());
    }
    let why = written
        .err()
        .map_or("it has gone again".into(), |error| error.to_string());
    Err(Error::new(format!(
        "cannot make the backups' key {}: {why}",
        path.display()
    ))
    .hint(format!(
        "set {RECIPIENT_VARIABLE}, or pass --backup-secrets=none"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_made_once_and_never_beside_the_log() {
        let home = tempfile::tempdir().unwrap();
        let key = home.path().join("config/key.txt");
        let choose = |log: &str| {
            Secrecy::sealing("", Some(key.clone()), Some(&home.path().join(log))).unwrap()
        };
        assert!(
            matches!(choose("config/log"), Secrecy::Keyless(why) if why.contains("beside the log"))
        );
        assert!(matches!(choose("state/log"), Secrecy::Unmade(_)) && !key.exists());
        let first = make(&key).unwrap().name();
        assert_eq!(make(&key).unwrap().name(), first);
        assert!(matches!(choose("state/log"), Secrecy::Sealed(own) if own.name() == first));
        assert_eq!(
            std::fs::read_dir(home.path().join("config"))
                .unwrap()
                .count(),
            1
        );
    }

    #[cfg(unix)]
    #[test]
    fn a_key_that_cannot_be_saved_seals_nothing() {
        let home = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("unmounted/key.txt", home.path().join("key.txt")).unwrap();
        assert!(make(&home.path().join("key.txt")).is_err());
    }

    #[test]
    fn a_bad_key_is_an_error_that_does_not_quote_it() {
        let private = Identity::generate().to_string().expose_secret().to_owned();
        let error = Secrecy::sealing(&private, None, None)
            .err()
            .unwrap()
            .to_string();
        assert!(error.contains("no public key") && !error.contains(&private));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("# mine\r\n{private}\r\n{}", &private[..30])).unwrap();
        let error = identities(file.path()).err().unwrap().to_string();
        assert!(error.contains("line 3") && !error.contains(&private[..30]));
    }
}
