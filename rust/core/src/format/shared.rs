//! One copy of a model's trees for all the processes that load it.
//!
//! A model file is compressed, and its owner may overwrite it, so it is never mapped. Each process
//! decodes and checks it as usual. It then trades its trees for the same bytes in an *image*: a
//! read-only file in a folder of the user's own, which the first process writes. An image is never
//! changed, and is only trusted once it has been compared with the decoded trees.
//!
//! A process holds a shared lock on each image that it maps. An image with no lock is deleted.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use memmap2::Mmap;

use crate::error::Result;
use crate::memory::map_unchanging;
use crate::model::Model;
use crate::parallel::Runner;

const EXTENSION: &str = "trees";

impl Model {
    /// [`Model::from_bytes`], but the trees lie in memory that is shared with this user's other
    /// processes that load the same model in this way.
    ///
    /// That memory maps a file in a private folder of [`std::env::temp_dir`]. Such loads take turns,
    /// so that only one at a time holds a second copy.
    ///
    /// # Errors
    /// Those of [`Model::from_bytes`], and [`Error::Io`](crate::Error::Io) if that folder cannot be
    /// written or is open to other users.
    pub fn from_bytes_shared(bytes: &[u8], runner: &mut Runner<'_>) -> Result<Self> {
        // An empty TMPDIR counts as none, as it does for other programs.
        let folder = Some(std::env::temp_dir()).filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or_else(|| "/tmp".into());
        // The kind is dropped, so that a lacking folder does not pass for a lacking model.
        let explain = |error: io::Error| {
            io::Error::other(format!("Cannot share the model in {}: {error}", folder.display()))
        };
        let turn = Turn::wait(&folder).map_err(explain)?;
        let mut model = Self::from_bytes(bytes, runner)?;
        let trees = model.trees.iter_mut().chain(model.helpers.0.values_mut());
        let mut pieces: Vec<_> = trees.map(|tree| &mut Arc::make_mut(tree).bytes).collect();
        let image = turn.image_of(&pieces).map_err(explain)?;
        let mut rest = image.clone();
        pieces.iter_mut().for_each(|piece| **piece = rest.split_to(piece.len()));
        Ok(model.lying_in(image))
    }

    /// [`Model::load`], sharing the trees as [`Model::from_bytes_shared`] does. The file at `path`
    /// may be replaced or deleted once this returns.
    ///
    /// # Errors
    /// Those of both.
    pub fn load_shared(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes_shared(&super::file::read(path.as_ref())?, &mut Runner::default())
    }
}

/// The sole right to write and delete images, until it is dropped.
struct Turn {
    folder: PathBuf,
    lock: File,
}

impl Turn {
    fn wait(parent: &Path) -> io::Result<Self> {
        let folder = private_folder(parent)?;
        let lock = File::create(folder.join("lock"))?;
        loop {
            match lock.lock() {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                locked => return locked.map(|()| Self { folder, lock }),
            }
        }
    }

    /// `None` if another has the turn.
    fn take_if_free(folder: &Path) -> Option<Self> {
        let lock = File::open(folder.join("lock")).ok()?;
        lock.try_lock().ok().map(|()| Self { folder: folder.into(), lock })
    }

    /// The pieces, one after another, in a mapped image.
    fn image_of(&self, pieces: &[&mut Bytes]) -> io::Result<Bytes> {
        let (mut checksum, len) =
            (crc32fast::Hasher::new(), pieces.iter().map(|piece| piece.len()).sum::<usize>());
        pieces.iter().for_each(|piece| checksum.update(piece));
        let path = self.folder.join(format!("{:08x}-{len}.{EXTENSION}", checksum.finalize()));
        let is_equal = |image: &Image| {
            let mut rest = image.as_ref();
            rest.len() == len
                && pieces.iter().all(|piece| rest.split_off(..piece.len()) == Some(&piece[..]))
        };
        let found = File::open(&path).and_then(|file| Image::map(file, &self.folder));
        if let Some(image) = found.ok().filter(is_equal) {
            return Ok(Bytes::from_owner(image));
        }
        // An image of that name may be mapped, so it is replaced and not written to.
        let draft = self.folder.join("new").with_extension(EXTENSION);
        let _ = fs::remove_file(&draft);
        let mut file = File::create_new(&draft)?;
        pieces.iter().try_for_each(|piece| file.write_all(piece))?;
        #[cfg(unix)]
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o400))?;
        fs::rename(&draft, &path)?;
        Image::map(file, &self.folder).map(Bytes::from_owner)
    }
}

impl Drop for Turn {
    /// Deletes the images that no process holds, such as those of one that was killed.
    fn drop(&mut self) {
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        for path in paths.map(|entry| entry.path()) {
            let is_unused = || File::open(&path).is_ok_and(|file| file.try_lock().is_ok());
            if path.extension().is_some_and(|found| found == EXTENSION) && is_unused() {
                let _ = fs::remove_file(&path);
            }
        }
        // Closing the file would not do: a process that was forked meanwhile has it open too.
        let _ = self.lock.unlock();
    }
}

/// A mapped image. Its fields are dropped in order, so the sweep comes once the lock is gone.
struct Image {
    map: Mmap,
    _locked: File,
    _sweep: Sweep,
}

impl Image {
    fn map(file: File, folder: &Path) -> io::Result<Self> {
        file.lock_shared()?;
        Ok(Self { map: map_unchanging(&file)?, _locked: file, _sweep: Sweep(folder.into()) })
    }
}

impl AsRef<[u8]> for Image {
    fn as_ref(&self) -> &[u8] {
        &self.map
    }
}

/// Has a folder's unused images deleted when it is dropped: now, or by whoever has the turn.
struct Sweep(PathBuf);

impl Drop for Sweep {
    fn drop(&mut self) {
        drop(Turn::take_if_free(&self.0));
    }
}

/// A folder in `parent` that no other user can enter.
#[cfg(unix)]
fn private_folder(parent: &Path) -> io::Result<PathBuf> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    let user = tempfile::tempfile_in(parent)?.metadata()?.uid();
    let folder = std::path::absolute(parent.join(format!("forestrs-{user}")))?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let found = folder.symlink_metadata()?;
    if found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0 {
        return Ok(folder);
    }
    let advice = "If it is yours, give it mode 700, or else set TMPDIR to another folder";
    Err(io::Error::other(format!("forestrs-{user} is open to other users. {advice}")))
}

/// Windows gives each user a temporary folder of their own.
#[cfg(not(unix))]
fn private_folder(parent: &Path) -> io::Result<PathBuf> {
    let folder = parent.join("forestrs");
    DirBuilder::new().recursive(true).create(&folder).map(|()| folder)
}
