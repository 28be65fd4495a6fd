//! From `--except` to what it names. One that names nothing is an error, since a slip would destroy what it meant.

use super::driver::Driver;
use super::targets::type_called;
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::model::{Discovery, Exception};
use crate::snapshot::Depth;

/// Each argument is `TYPE`, `TYPE/NAME` or `TYPE/NAMESPACE/NAME`.
pub async fn exceptions(
    args: &[String],
    driver: &mut Driver<'_, Cluster>,
) -> Result<Vec<Exception>> {
    let mut exceptions = Vec::new();
    for arg in args {
        let exception = parse(arg, &driver.snapshot.discovery)?;
        if exception.name.is_some() && names_nothing(&exception, driver).await? {
            return Err(
                Error::usage(format!("--except {arg} names nothing in this cluster")).hint(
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

fn parse(arg: &str, discovery: &Discovery) -> Result<Exception> {
    let (spelling, namespace, name) = match arg.split('/').collect::<Vec<_>>()[..] {
        [spelling] => (spelling, None, None),
        [spelling, name] => (spelling, None, Some(name.into())),
        [spelling, namespace, name] => (spelling, Some(namespace.into()), Some(name.into())),
        _ => {
            return Err(Error::usage(format!("cannot read --except {arg}"))
                .hint("write TYPE, TYPE/NAME or TYPE/NAMESPACE/NAME"));
        }
    };
    let resource = type_called(discovery, spelling)?.resource.clone();
    Ok(Exception {
        resource,
        namespace,
        name,
    })
}

/// Only a complete list proves that.
async fn names_nothing(exception: &Exception, driver: &mut Driver<'_, Cluster>) -> Result<bool> {
    let (is_absent, _) = driver
        .read(|view| {
            let objects = view
                .list(&exception.resource, None, Depth::Metadata)
                .complete();
            objects
                .is_some_and(|objects| !objects.iter().any(|object| exception.covers(&object.id)))
        })
        .await
        .map_err(|failure| driver.error(&failure))?;
    Ok(is_absent)
}
