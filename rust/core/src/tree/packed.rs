//! A node in 8 bytes, which is all that a walk reads, and its *tail* of 4 more.
//!
//! From the high bits down, a node holds:
//!
//! | Field | Bits | At a split | At a leaf |
//! |---|---|---|---|
//! | payload | 32 | The test | The value |
//! | distance | the rest | How far on the left child is; the right one follows it | 0 |
//! | form | 3 | Its [`SplitForm`], and whether missing values go left | Its [`LeafForm`] |
//! | column | as the table needs | The tested column, counted from 1 | 0, the spare cell |
//!
//! So a leaf is its own left child, and tests a cell that never goes right. A walk that reaches one
//! stays there, and the walker needs no branch to notice. [`keys`](super::keys) explains the
//! comparison.

const FORM_BITS: u32 = 3;
/// A split on a later column than these bits can name is [`SplitForm::Boxed`].
const MOST_COLUMN_BITS: u32 = 24;

/// What a split's payload and tail hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SplitForm {
    /// A threshold's key, and its remainder.
    Threshold,
    /// Each has a bit for each level, from the top down: whether it goes left, and is listed.
    FewLevels,
    /// How many bytes on from the node its [set](super::level_set) is, and where the tree's bytes
    /// have its [list](super::level_list).
    ManyLevels,
    /// Any other split, which is kept whole at the index in the tail. If it has a column, the
    /// payload is a threshold's key, which serves for known values.
    Boxed,
}

/// What a leaf's payload and tail hold. With these numbers, no leaf passes for a split on many
/// levels or for a boxed one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LeafForm {
    /// The halves of one number.
    Number,
    /// Its only class, and nothing.
    OneClass,
    /// Its two classes, and their whole weights, in 16 bits each.
    TwoClasses,
    /// The halves of the place in the tree's bytes where its slots are listed.
    Slots,
}

/// A split or a leaf. A [`Layout`] reads all but its payload.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PackedNode(u64);

impl PackedNode {
    #[inline(always)]
    pub fn from_bytes(bytes: [u8; 8]) -> Self {
        Self(u64::from_le_bytes(bytes))
    }

    #[inline(always)]
    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }

    #[inline(always)]
    pub fn payload(self) -> u32 {
        self.limit(0)
    }

    /// What the key of a cell with this shift must exceed to go right. A number's shift is 0.
    #[inline(always)]
    pub fn limit(self, shift: u8) -> u32 {
        (self.0.wrapping_shl(shift.into()) >> 32) as u32
    }
}

/// Where the fields of a node lie. It is the same for all trees on a table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Layout {
    column_bits: u32,
}

impl Layout {
    #[inline]
    pub fn new(n_features: usize) -> Self {
        Self { column_bits: (n_features.max(1).ilog2() + 1).min(MOST_COLUMN_BITS) }
    }

    #[inline(always)]
    pub fn leaf(self, form: LeafForm, payload: u32) -> PackedNode {
        self.join(payload, 0, form as u32, 0)
    }

    /// Whether a split has room for this feature and distance.
    #[inline(always)]
    pub fn holds(self, feature: u32, distance: u32) -> bool {
        (feature + 1) >> self.column_bits == 0
            && distance >> (32 - FORM_BITS - self.column_bits) == 0
    }

    /// A split that the layout [holds](Layout::holds).
    #[inline(always)]
    pub fn split(
        self,
        (form, payload): (SplitForm, u32),
        feature: u32,
        missing_right: bool,
        distance: u32,
    ) -> PackedNode {
        self.join(payload, distance, (form as u32) << 1 | u32::from(!missing_right), feature + 1)
    }

    /// A boxed split of which the node says nothing more.
    pub fn opaque(self) -> PackedNode {
        self.join(0, 1, (SplitForm::Boxed as u32) << 1, 0)
    }

    #[inline(always)]
    fn join(self, payload: u32, distance: u32, form: u32, column: u32) -> PackedNode {
        let low = (distance << FORM_BITS | form) << self.column_bits | column;
        PackedNode(u64::from(payload) << 32 | u64::from(low))
    }

    #[inline(always)]
    pub fn column(self, node: PackedNode) -> u32 {
        node.0 as u32 & ((1 << self.column_bits) - 1)
    }

    #[inline(always)]
    pub fn distance(self, node: PackedNode) -> u32 {
        node.0 as u32 >> (self.column_bits + FORM_BITS)
    }

    /// Whether the node is a split of this form. For the first two, it must be known to be a split.
    #[inline(always)]
    pub fn is(self, node: PackedNode, form: SplitForm) -> bool {
        node.0 as u32 & 0b110 << self.column_bits == (form as u32) << 1 << self.column_bits
    }

    /// `None` at a leaf.
    #[inline(always)]
    pub fn split_form(self, node: PackedNode) -> Option<SplitForm> {
        use SplitForm::*;
        let form = node.0 >> self.column_bits >> 1 & 3;
        (self.distance(node) > 0)
            .then_some([Threshold, FewLevels, ManyLevels, Boxed][form as usize])
    }

    /// `None` at a split.
    #[inline(always)]
    pub fn leaf_form(self, node: PackedNode) -> Option<LeafForm> {
        match node.0 as u32 >> self.column_bits {
            0 => Some(LeafForm::Number),
            1 => Some(LeafForm::OneClass),
            2 => Some(LeafForm::TwoClasses),
            3 => Some(LeafForm::Slots),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn missing_goes_right(self, node: PackedNode) -> bool {
        node.0 >> self.column_bits & 1 == 0
    }

    /// The shift of a missing cell, which brings the bit for missing values to the top.
    #[inline]
    pub fn missing_shift(self) -> u8 {
        63 - self.column_bits as u8
    }
}
