//! Expansion for an enum that represents a closed set of strings.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Data, DeriveInput, Error};

pub(crate) fn expand(DeriveInput { ident: name, attrs, data, .. }: DeriveInput) -> syn::Result<TokenStream> {
    let Data::Enum(data) = data else { return Err(Error::new_spanned(name, "`Keyword` needs an enum")) };
    let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    // The keywords must equal serde's names.
    let is_snake_case = |attribute: &Attribute| {
        attribute.meta.require_list().is_ok_and(|list| list.tokens.to_string().contains("\"snake_case\""))
    };
    let separator = if attrs.iter().any(is_snake_case) { "_" } else { "-" };
    let keywords: Vec<_> = variants.iter().map(|variant| join_words(&variant.to_string(), separator)).collect();
    let variant_count = variants.len();
    let expected = format!("one of `{}`", keywords.join("`, `"));
    Ok(quote! {
        impl #name {
            /// Every variant.
            pub const ALL: [Self; #variant_count] = [#(Self::#variants),*];

            /// The serialized name of the variant.
            pub fn as_str(self) -> &'static str {
                match self {
                    #(Self::#variants => #keywords,)*
                }
            }
        }

        impl std::fmt::Display for #name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        impl crate::record::field::Field<'_> for #name {
            type Owned = Self;

            #[inline]
            fn decode(raw: &str) -> crate::record::shape::ShapeResult<Self> {
                crate::record::field::decode_string(raw, #expected, |keyword| match keyword {
                    #(#keywords => Some(Self::#variants),)*
                    _ => None,
                })
            }

            fn encode(&self, output: &mut String) {
                output.extend(["\"", self.as_str(), "\""]);
            }

            fn to_static(self) -> Self {
                self
            }
        }
    })
}

fn join_words(name: &str, separator: &str) -> String {
    let words = name.as_bytes().chunk_by(|_, next| !next.is_ascii_uppercase());
    words.map(String::from_utf8_lossy).collect::<Vec<_>>().join(separator).to_lowercase()
}
