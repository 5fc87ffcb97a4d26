//! The schema as bytes, and the extras that format 2 adds to it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::codec::{append, damaged, ensure};
use crate::error::Result;
use crate::model::Calibration;
use crate::model::intervals::Intervals;
use crate::schema::{Feature, Kind, Levels, Schema, Target};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredSchema<'a> {
    kinds: Vec<Cow<'a, Kind>>,
    names: Option<Vec<Cow<'a, str>>>,
    target: Cow<'a, Target>,
    target_name: Option<String>,
}

/// Something that format 1 has no place for. The file stores a variant by its position, so new
/// ones go last.
#[derive(Serialize, Deserialize)]
pub(super) enum Extra {
    /// This column's levels are ordered.
    Ordered(u32),
    /// The share of new rows that should have an unseen level in this column.
    Novelty(u32, f64),
    /// The model predicts this class from this probability on. It is no part of the schema.
    Threshold(u32, f64),
    /// Training saw missing values in just these columns. It is no part of the schema.
    SeenMissing(Vec<u32>),
    /// The model corrects its trees' average in this way. It is no part of the schema.
    Calibration(Calibration),
    /// The out-of-bag scores behind prediction intervals. They are no part of the schema.
    Intervals(Intervals),
    /// The model's trees from this one on are shrunk by this λ. It is no part of the schema.
    Shrinkage(u32, f64),
}

impl Extra {
    pub fn of(schema: &Schema) -> Vec<Self> {
        let mut extras = Vec::new();
        for (at, feature) in (0..).zip(&schema.features) {
            if let Kind::Categorical(levels) = &feature.kind {
                extras.extend(levels.is_ordered.then_some(Self::Ordered(at)));
                extras.extend(levels.novelty.map(|share| Self::Novelty(at, share)));
            }
        }
        extras
    }
}

impl<'a> StoredSchema<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        let features = &schema.features;
        Self {
            kinds: features.iter().map(|feature| Cow::Borrowed(&feature.kind)).collect(),
            names: schema
                .named
                .then(|| features.iter().map(|feature| Cow::from(&feature.name)).collect()),
            target: Cow::Borrowed(&schema.target),
            target_name: schema.target_name.clone(),
        }
    }

    pub fn into_schema(self, extras: &[Extra]) -> Result<Schema> {
        let kinds = self.kinds.into_iter().map(Cow::into_owned);
        let mut schema = match self.names {
            Some(names) => {
                ensure(names.len() == kinds.len(), "a column has no name")?;
                let features =
                    names.into_iter().zip(kinds).map(|(name, kind)| Feature::new(name, kind));
                Schema::new(features.collect(), self.target.into_owned())
            }
            None => Schema::unnamed(kinds, self.target.into_owned()),
        };
        for extra in extras {
            match *extra {
                Extra::Ordered(at) => levels_of(&mut schema, at)?.is_ordered = true,
                Extra::Novelty(at, share) => levels_of(&mut schema, at)?.novelty = Some(share),
                Extra::Threshold(..) | Extra::Calibration(_) => {}
                Extra::SeenMissing(_) | Extra::Intervals(_) | Extra::Shrinkage(..) => {}
            }
        }
        schema.check().map_err(damaged)?;
        Ok(Schema { target_name: self.target_name, ..schema })
    }
}

fn levels_of(schema: &mut Schema, feature: u32) -> Result<&mut Levels> {
    match schema.features.get_mut(feature as usize) {
        Some(Feature { kind: Kind::Categorical(levels), .. }) => Ok(levels),
        _ => Err(damaged("an extra names a column without levels")),
    }
}

impl Schema {
    /// The schema alone, to send to another process of the same release.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        append(&mut bytes, &(StoredSchema::new(self), Extra::of(self)))?;
        Ok(bytes)
    }

    /// The reverse of [`Schema::to_bytes`].
    ///
    /// # Errors
    /// [`Error::Format`](crate::Error::Format) if the bytes are no valid schema.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (stored, extras): (StoredSchema<'_>, Vec<Extra>) = postcard::from_bytes(bytes)?;
        stored.into_schema(&extras)
    }
}
