//! From `--except` to what it names. One that names nothing is an error, since a slip would destroy what it meant.

use super::driver::Driver;
use super::targets::type_called;
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::model::Exception;
use crate::snapshot::{Depth, View};

/// Each word is `TYPE`, `TYPE/NAME` or `TYPE/NAMESPACE/NAME`.
pub async fn exceptions(
    words: &[String],
    driver: &mut Driver<'_, Cluster>,
) -> Result<Vec<Exception>> {
    let mut exceptions = Vec::new();
    for word in words {
        let (spelling, namespace, name) = match word.split('/').collect::<Vec<_>>()[..] {
            [spelling] => (spelling, None, None),
            [spelling, name] => (spelling, None, Some(name.into())),
            [spelling, namespace, name] => (spelling, Some(namespace.into()), Some(name.into())),
            _ => {
                return Err(Error::usage(format!("cannot read --except {word}"))
                    .hint("write TYPE, TYPE/NAME or TYPE/NAMESPACE/NAME"));
            }
        };
        let resource = type_called(&driver.snapshot.discovery, spelling)?
            .resource
            .clone();
        let exception = Exception {
            resource,
            namespace,
            name,
        };
        let names_nothing = |view: &View| {
            let objects = view
                .list(&exception.resource, None, Depth::Metadata)
                .complete();
            objects
                .is_some_and(|objects| !objects.iter().any(|object| exception.covers(&object.id)))
        };
        if exception.name.is_some()
            && driver
                .read(names_nothing)
                .await
                .map_err(|failure| driver.error(&failure))?
                .0
        {
            return Err(
                Error::usage(format!("--except {word} names nothing in this cluster")).hint(
                    format!(
                        "`kubectl get {} -A` lists what there is",
                        exception.resource
                    ),
                ),
            );
        }
        exceptions.push(exception);
    }
    Ok(exceptions)
}
