//! Saves an auth-provider's new tokens into the kubeconfig that the old ones came from.

use std::fs::{File, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::time::Duration;

use kube::config::AuthProviderConfig;
use serde_json::Value;

use crate::client::config::parse_lax;
use crate::error::{Error, Result};
use crate::input::Source;

const LOCK_TRIES: u32 = 100;
const LOCK_PAUSE: Duration = Duration::from_millis(100);

/// Where a user's tokens are kept.
pub struct TokenStore {
    pub file: PathBuf,
    pub user: String,
}

/// The file that kubectl makes while it changes a kubeconfig.
struct Lock(PathBuf);

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

/// A kubeconfig that is locked, and open for writing.
pub struct Opened<'a> {
    store: &'a TokenStore,
    source: Source,
    file: File,
    _lock: Option<Lock>,
}

impl TokenStore {
    pub async fn open(&self) -> Result<Opened<'_>> {
        if !self.file.is_file() {
            return Err(self.unwritable("it is not a file"));
        }
        let _lock = self.lock().await?;
        let file = OpenOptions::new()
            .write(true)
            .open(&self.file)
            .map_err(|error| self.unwritable(error))?;
        Ok(Opened {
            store: self,
            source: Source::read(&self.file)?,
            file,
            _lock,
        })
    }

    fn unwritable(&self, why: impl std::fmt::Display) -> Error {
        Error::new(format!(
            "the OIDC id-token has expired, and a new one could not be saved in {}: {why}",
            self.file.display()
        ))
        .hint(
            "use a kubeconfig that can be written, or pass --token; the refresh-token was not used",
        )
    }

    /// `None` in a folder that takes no new files.
    async fn lock(&self) -> Result<Option<Lock>> {
        let path = self.file.with_added_extension("lock");
        for _ in 0..LOCK_TRIES {
            match File::create_new(&path) {
                Ok(_) => return Ok(Some(Lock(path))),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    tokio::time::sleep(LOCK_PAUSE).await
                }
                Err(_) => return Ok(None),
            }
        }
        Err(
            Error::new(format!("the kubeconfig is locked by {}", path.display()))
                .hint("remove that file if no kubectl is running"),
        )
    }
}

fn provider_in<'a>(documents: &'a mut [Value], user: &str) -> Option<&'a mut Value> {
    let users = documents.first_mut()?.get_mut("users")?.as_array_mut()?;
    users
        .iter_mut()
        .find(|named| named["name"] == user)?
        .pointer_mut("/user/auth-provider")
}

impl Opened<'_> {
    fn changed(&self) -> Error {
        self.source
            .error("it changed while it was in use")
            .hint("run the command again")
    }

    pub fn provider(&self) -> Result<AuthProviderConfig> {
        let user = parse_lax(&self.source)?
            .auth_infos
            .into_iter()
            .find(|named| named.name == self.store.user);
        user.and_then(|named| named.auth_info?.auth_provider)
            .ok_or_else(|| self.changed())
    }

    /// Writes in place as kubectl does, so that links, mounts, the owner and the mode all stay.
    pub fn save(&mut self, tokens: &[(&str, &str)]) -> Result<()> {
        let text =
            with_tokens(&self.source, &self.store.user, tokens).ok_or_else(|| self.changed())?;
        let file = &mut self.file;
        file.write_all(text.as_bytes())
            .and_then(|()| file.set_len(text.len() as u64))
            .and_then(|()| file.sync_all())
            .map_err(|error| {
                self.source
                    .error(format!("cannot save the new tokens: {error}"))
                    .hint("check the file, and log in again")
            })
    }
}

/// Only the tokens are replaced, so that comments stay, unless that would give the file another meaning.
fn with_tokens(source: &Source, user: &str, tokens: &[(&str, &str)]) -> Option<String> {
    let mut documents: Vec<Value> = source.lax_yaml().ok()?;
    let config = provider_in(&mut documents, user)?
        .get_mut("config")?
        .as_object_mut()?;
    let mut edited = source.text.clone();
    for (key, token) in tokens {
        if let Some(Value::String(old)) = config.insert((*key).into(), (*token).into()) {
            edited = edited.replacen(&old, token, 1);
        }
    }
    if Source::built_in("", &edited)
        .lax_yaml::<Value>()
        .is_ok_and(|read| read == documents)
    {
        return Some(edited);
    }
    let parts = documents
        .iter()
        .map(|document| serde_saphyr::to_string(document).ok());
    Some(parts.collect::<Option<Vec<_>>>()?.join("---\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kubeconfig(tokens: &str) -> String {
        format!(
            "# mine\nusers:\n- {{name: other, user: {{token: r1}}}}\n- name: me\n  user:\n    auth-provider: {{name: oidc, config: {{{tokens}}}}}\nodd: ['yes', '012']\n"
        )
    }

    fn saved(before: &str) -> Source {
        let tokens = [("id-token", "new.id"), ("refresh-token", "r2")];
        Source::built_in(
            "",
            &with_tokens(&Source::built_in("", &kubeconfig(before)), "me", &tokens).unwrap(),
        )
    }

    #[test]
    fn nothing_changes_but_the_users_tokens() {
        let after = kubeconfig("id-token: new.id, refresh-token: r2");
        assert_eq!(saved("id-token: old.id, refresh-token: unique").text, after);
        let meaning = Source::built_in("", &after).yaml::<Value>().unwrap();
        for before in [
            "id-token: old.id, refresh-token: r1",
            "refresh-token: unique",
            "id-token: '', refresh-token: e",
        ] {
            assert_eq!(saved(before).yaml::<Value>().unwrap(), meaning, "{before}");
        }
    }
}
