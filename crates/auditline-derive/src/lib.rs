//! The derive macro for `auditline`'s record types. The generated code uses private items of
//! `auditline`, so no other crate can use it.

mod attributes;
mod keywords;
mod object;

use proc_macro::TokenStream;
use syn::{Data, DeriveInput};

/// Derives JSON decoding and encoding that preserve unknown fields, key order and formatting.
///
/// The struct needs one lifetime, named `'a`, and a field `#[serde(skip)] source: Source<'a>`.
/// `Option` fields are optional, and all others are required. It gets:
///
/// - `new`, which takes the required fields, and a `with_*` method for each optional field
/// - `KEYS`, `REQUIRED_KEYS`, accessors for unknown fields, `write` and `into_owned`
/// - `Serialize`, `Deserialize`, and `Eq` by value, including unknown fields
///
/// `#[serde(rename = "…")]` sets a field's key. `JsonSchema` reads the same attribute.
#[proc_macro_derive(Lossless, attributes(serde))]
pub fn derive_lossless(input: TokenStream) -> TokenStream {
    syn::parse(input).and_then(expand_struct).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn expand_struct(input: DeriveInput) -> syn::Result<proc_macro2::TokenStream> {
    let Data::Struct(data) = &input.data else {
        return Err(syn::Error::new_spanned(input.ident, "`Lossless` needs a struct"));
    };
    object::expand(&input.ident, &data.fields)
}

/// Encodes an enum of unit variants as the variant name in kebab case. The enum gets `ALL`, `as_str` and `Display`.
#[proc_macro_derive(Keyword)]
pub fn derive_keyword(input: TokenStream) -> TokenStream {
    syn::parse(input).and_then(keywords::expand).unwrap_or_else(syn::Error::into_compile_error).into()
}

#[cfg(test)]
mod tests {
    use syn::parse_quote;

    use super::*;

    #[test]
    fn unsupported_input_is_a_compile_error() {
        let cases: [(DeriveInput, _); _] = [
            (parse_quote! { struct A<'a> { tool: Text<'a> } }, "needs a field `#[serde(skip)] source"),
            (parse_quote! { struct A<'a>(Text<'a>); }, "needs named fields"),
            (parse_quote! { struct A<'a> { #[serde(skip)] tool: Text<'a> } }, "only `source`"),
            (parse_quote! { struct A<'a> { #[serde(default)] tool: Text<'a> } }, "supports only `rename` and `skip`"),
            (parse_quote! { union A { byte: u8 } }, "needs a struct"),
        ];
        for (input, expected) in cases {
            let message = expand_struct(input).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
        assert!(keywords::expand(parse_quote! { struct A; }).unwrap_err().to_string().contains("needs an enum"));
    }
}
