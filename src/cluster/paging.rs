//! Reads one list, page by page. kube's `Api::list` would hold each page whole, and know nothing of an expired token.

use kube::core::params::ListParams;

use super::page::{Decode, Page};
use super::request::Request;
use super::transport::Transport;
use crate::model::{Failure, FailureKind, Moment};

/// A list that is so slow that its token expires this often is given up.
const MAX_RESTARTS: u32 = 3;

/// One list to read.
pub struct ListRequest {
    pub collection: kube::core::Request,
    pub params: ListParams,
    pub accept: &'static str,
    /// Stop if the first page says that more than this many objects follow.
    pub max_remaining: usize,
}

/// When a list was true. Every page shows the cluster as it was at the first.
pub struct ListTime {
    pub read: Moment,
    pub resource_version: Option<String>,
}

/// Adds what `decode` keeps of a list to `items`. `None` if the list is longer than was asked for.
pub async fn read_pages<T>(
    transport: &Transport,
    list: &ListRequest,
    decode: Decode<'_, T>,
    items: &mut Vec<T>,
) -> Result<Option<ListTime>, Failure> {
    let mut params = list.params.clone();
    let mut restarts = 0;
    let mut first_read = None;
    loop {
        let mut page = Page::new(decode);
        let read = match transport
            .stream(
                &Request::read(list.collection.list(&params), list.accept)?,
                &mut page,
            )
            .await
        {
            Err(failure)
                if failure.kind == FailureKind::Expired
                    && params.continue_token.is_some()
                    && restarts < MAX_RESTARTS =>
            {
                params.continue_token = None;
                items.clear();
                restarts += 1;
                continue;
            }
            read => read?,
        };
        let read = *first_read.get_or_insert(read);
        let (metadata, more) = page.finish()?;
        if usize::try_from(metadata.remaining_item_count.unwrap_or(0))
            .is_ok_and(|count| count > list.max_remaining)
        {
            return Ok(None);
        }
        items.extend(more);
        let Some(token) = metadata.continue_.filter(|token| !token.is_empty()) else {
            return Ok(Some(ListTime {
                read,
                resource_version: metadata.resource_version,
            }));
        };
        if params.continue_token.as_ref() == Some(&token) {
            return Err(Failure::new(
                FailureKind::Other,
                "the server sends the same page again and again",
            ));
        }
        params.continue_token = Some(token);
    }
}
