//! The `#[serde(…)]` attributes of a field or variant.

use syn::{Attribute, LitStr};

#[derive(Default)]
pub(crate) struct SerdeAttributes {
    pub rename: Option<String>,
    pub skip: bool,
}

impl SerdeAttributes {
    /// Rejects any other option, because it would change the schema but not the decoder.
    pub(crate) fn parse(attributes: &[Attribute]) -> syn::Result<Self> {
        let mut parsed = Self::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("serde")) {
            attribute.parse_nested_meta(|meta| {
                if meta.path.is_ident("rename") {
                    parsed.rename = Some(meta.value()?.parse::<LitStr>()?.value());
                } else if meta.path.is_ident("skip") {
                    parsed.skip = true;
                } else {
                    return Err(meta.error("`Lossless` supports only `rename` and `skip`"));
                }
                Ok(())
            })?;
        }
        Ok(parsed)
    }
}
