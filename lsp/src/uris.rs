//! The paths that stand for an editor's URIs.
//!
//! A document that is no local file gets a path that no file has, so that it is analysed from its buffer alone.

use std::path::{self, Path, PathBuf};

use gen_lsp_types::Uri;
use url::Url;

/// `None` for a document that is not a file of this machine.
pub fn local_path(uri: &Uri) -> Option<PathBuf> {
    let url = Url::parse(&uri.0).ok()?;
    if url.scheme() == "file" { url.to_file_path().ok() } else { None }
}

pub fn path_of(uri: &Uri) -> PathBuf {
    if let Some(path) = local_path(uri) {
        return path;
    }
    match Url::parse(&uri.0) {
        Ok(url) if !url.cannot_be_a_base() => remote_path(&url),
        // Such as `untitled:1`. The name is relative, so that its includes are found in the workspace's folder.
        _ => without_separators(&uri.0).into(),
    }
}

/// For `file://host/share/a.s` or `git:/a.s?revision`. The folders stay, so that open documents can include each other.
fn remote_path(url: &Url) -> PathBuf {
    let origin = format!("{}:{}?{}", url.scheme(), url.authority(), url.query().unwrap_or_default());
    let as_if_local = local_path(&Uri(format!("file://{}", url.path())));
    let path = as_if_local.unwrap_or_else(|| url.path().into());
    let names = path.components().filter(|part| matches!(part, path::Component::Normal(_)));
    Path::new("/").join(without_separators(&origin)).join(names.collect::<PathBuf>())
}

fn without_separators(text: &str) -> String {
    text.replace(path::is_separator, ":")
}

pub fn uri_of(path: &Path) -> Uri {
    let url = path::absolute(path).ok().and_then(|path| Url::from_file_path(path).ok());
    Uri(url.map_or_else(|| path.display().to_string(), String::from))
}
