//! A model's trees side by side in one buffer.
//!
//! There, one number finds any node, so walks through different trees can run together at no extra
//! cost. The buffer also fills huge pages, which are far quicker to map than small ones, and goes
//! back to the system whole, where many small blocks would stay with the allocator.

use std::mem::take;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;

use crate::error::Result;
use crate::memory::{collect, reserved, spacious};
use crate::tree::{NODE_BYTES, Tree};

/// The buffer, and where each tree starts in it.
#[derive(Debug)]
pub(crate) struct Grove {
    pub bytes: Bytes,
    /// In nodes. `None` if the buffer is too long for a walk to number them.
    pub roots: Option<Vec<u32>>,
}

impl Grove {
    /// The grove of trees that lie in `bytes`.
    pub fn around(bytes: Bytes, trees: &[Arc<Tree>]) -> Self {
        let start = |tree: &Arc<Tree>| tree.bytes.as_ptr().addr() - bytes.as_ptr().addr();
        let roots = trees.iter().map(|tree| (start(tree) / NODE_BYTES) as u32);
        Self { roots: u32::try_from(bytes.len() / NODE_BYTES).ok().map(|_| roots.collect()), bytes }
    }

    /// A copy of trees that lie apart, as those of joined forests do.
    pub fn copy_of(trees: &[Arc<Tree>]) -> Result<Self> {
        let len: usize = trees.iter().map(|tree| tree.bytes.len()).sum();
        if trees.len() == 1 || u32::try_from(len / NODE_BYTES).is_err() {
            return Ok(Self { bytes: Bytes::new(), roots: None });
        }
        let mut bytes = reserved(len)?;
        let roots = collect(trees.iter().map(|tree| {
            bytes.extend_from_slice(&tree.bytes);
            ((bytes.len() - tree.bytes.len()) / NODE_BYTES) as u32
        }))?;
        Ok(Self { bytes: bytes.into(), roots: Some(roots) })
    }
}

/// Gathers a known number of trees into one buffer as they are finished, on any thread.
pub(crate) struct Planter {
    bytes: Mutex<Vec<u8>>,
    n_trees: usize,
}

/// A tree whose bytes are with a [`Planter`].
pub(crate) struct Planted(Tree, Range<usize>);

impl Planter {
    pub fn new(n_trees: usize) -> Self {
        Self { bytes: Mutex::default(), n_trees }
    }

    pub fn plant(&self, mut tree: Tree) -> Result<Planted> {
        let own = take(&mut tree.bytes);
        let bytes = &mut *self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        let place = bytes.len()..bytes.len() + own.len();
        if self.n_trees == 1 {
            *bytes = own.into();
            return Ok(Planted(tree, place));
        }
        if bytes.is_empty() {
            // The others should be about as long.
            *bytes = spacious(own.len().saturating_mul(self.n_trees));
        }
        bytes.try_reserve(own.len())?;
        bytes.extend_from_slice(&own);
        Ok(Planted(tree, place))
    }

    /// The trees, and the buffer that they lie in.
    pub fn finish(self, planted: Vec<Planted>) -> (Vec<Arc<Tree>>, Bytes) {
        let bytes = self.bytes.into_inner().unwrap_or_else(PoisonError::into_inner);
        let bytes = Bytes::from(bytes.into_boxed_slice());
        let settle = |Planted(mut tree, place)| {
            tree.bytes = bytes.slice(place);
            Arc::new(tree)
        };
        (planted.into_iter().map(settle).collect(), bytes)
    }
}
