//! Puts the bytes of a model on disk, and takes them off it.

use std::fs::{File, Metadata};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::memory::spacious;
use crate::model::Model;
use crate::parallel::Runner;

/// As many links in a row as Linux follows.
const MAX_LINKS: usize = 40;

impl Model {
    /// Writes the model file, once its trees are known to load.
    ///
    /// A failed save leaves an older file of that name whole. A successful one keeps its
    /// permissions, its symbolic links, and its owner and group as far as the process may.
    ///
    /// # Errors
    /// [`Error::Io`] if the file cannot be written, and [`Error::Input`] if the path names
    /// something other than a regular file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(path.as_ref(), &mut Runner::default())
    }

    /// [`Model::save`], on the threads of `runner`.
    ///
    /// # Errors
    /// Those of [`Model::save`].
    pub fn save_with(&self, path: &Path, runner: &mut Runner<'_>) -> Result<()> {
        let bytes = self.encode(true, runner)?;
        let path = behind_links(path)?;
        let create = |name: &Path| File::create_new(name);
        let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
        if let Ok(old) = path.metadata() {
            if !old.is_file() {
                return Err(Error::input(format!("{} is not a regular file", path.display())));
            }
            // The owner goes first, since changing it clears some permissions.
            keep_owner(file.as_file(), &old);
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file_mut().write_all(&bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    }

    /// Reads a model file, saved from Rust or from Python.
    ///
    /// # Errors
    /// [`Error::Io`] if it cannot be read, and those of [`Model::from_bytes`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&read(path.as_ref())?, &mut Runner::default())
    }
}

/// A file's bytes, in memory that goes back to the system when they are dropped.
pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut bytes = spacious(file.metadata()?.len() as usize);
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The file that a chain of symbolic links ends at, whether or not it exists yet.
fn behind_links(path: &Path) -> Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Ok(path.canonicalize()?)
}

/// Only root may give a file away, but any user may choose among their own groups.
#[cfg(unix)]
fn keep_owner(file: &File, old: &Metadata) {
    use std::os::unix::fs::{MetadataExt, fchown};
    let _ = fchown(file, None, Some(old.gid()));
    let _ = fchown(file, Some(old.uid()), None);
}

#[cfg(not(unix))]
fn keep_owner(_: &File, _: &Metadata) {}
