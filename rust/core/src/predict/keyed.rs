//! What the sieve and the walks read of a block.

use crate::tree::packed::Layout;

/// A block's cells, with their [keys and shifts](crate::tree::keys). Rows are `pitch` apart.
#[derive(Clone, Copy)]
pub(super) struct KeyedRows<'a> {
    pub cells: &'a [f64],
    pub keys: &'a [u32],
    /// `None` if all are 0.
    pub shifts: Option<&'a [u8]>,
    pub pitch: usize,
    pub n_rows: usize,
    pub has_missing: bool,
    /// Whether some cell is no float32, so that its key can leave a test in doubt.
    pub has_doubles: bool,
}

impl KeyedRows<'_> {
    /// That of the trees on a table with these columns.
    #[inline(always)]
    pub fn layout(&self) -> Layout {
        Layout::new(self.pitch - 1)
    }
}
