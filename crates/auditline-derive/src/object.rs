//! Expansion for a struct that represents a JSON object.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Error, Fields, Ident, Type};

use crate::attributes::SerdeAttributes;

/// A struct field that is a member of the JSON object.
struct Member<'a> {
    field: &'a Ident,
    key: String,
    ty: &'a Type,
}

impl Member<'_> {
    fn is_optional(&self) -> bool {
        matches!(self.ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "Option"))
    }
}

pub(crate) fn expand(name: &Ident, fields: &Fields) -> syn::Result<TokenStream> {
    let members = parse_members(name, fields)?;
    let (constructors, codec) = (expand_constructors(name, &members), expand_codec(name, &members));
    let fields = members.iter().map(|member| member.field);
    let keys = members.iter().map(|member| &member.key);
    let required_keys = members.iter().filter(|member| !member.is_optional()).map(|member| &member.key);
    Ok(quote! {
        const _: () = {
            use crate::json::{Json, KeyTable, ObjectEditor, RawMember, Text, Type, join_lines, raw_members};
            use crate::record::field::{Field, decode_member, impl_serde, rewrite_member};
            use crate::record::shape::{Mismatch, ShapeResult};
            use crate::record::source::Source;

            #constructors
            #codec

            impl #name<'_> {
                /// The keys that this version of the library defines.
                pub const KEYS: &'static [&'static str] = &[#(#keys),*];

                /// The [`KEYS`](Self::KEYS) that must be present.
                pub const REQUIRED_KEYS: &'static [&'static str] = &[#(#required_keys),*];

                /// The fields that are not in [`KEYS`](Self::KEYS), in source order.
                pub fn unknown_fields(&self) -> impl Iterator<Item = (Text<'_>, Json<'_>)> {
                    let members = self.source.unknown_members(Self::KEYS);
                    members.map(|member| (Text::from_escaped(member.key()), Json::from_valid(member.value())))
                }

                /// The value of the unknown field `key`.
                pub fn unknown_field(&self, key: &str) -> Option<Json<'_>> {
                    let member = self.source.unknown_members(Self::KEYS).find(|member| member.is_named(key))?;
                    Some(Json::from_valid(member.value()))
                }

                /// Sets the unknown field `key`, or removes it when `value` is `None`.
                ///
                /// # Panics
                /// When `key` is one of [`KEYS`](Self::KEYS).
                pub fn set_unknown_field(&mut self, key: &str, value: Option<&Json<'_>>) {
                    self.source.set_unknown_member(Self::KEYS, key, value);
                }
            }

            impl PartialEq for #name<'_> {
                fn eq(&self, other: &Self) -> bool {
                    #(self.#fields == other.#fields &&)* self.unknown_fields().eq(other.unknown_fields())
                }
            }

            impl Eq for #name<'_> {}

            impl_serde!(#name);
        };
    })
}

fn parse_members<'a>(name: &Ident, fields: &'a Fields) -> syn::Result<Vec<Member<'a>>> {
    let mut members = Vec::new();
    for field in fields {
        let ident = field.ident.as_ref().ok_or_else(|| Error::new_spanned(field, "`Lossless` needs named fields"))?;
        let SerdeAttributes { rename, skip } = SerdeAttributes::parse(&field.attrs)?;
        if !skip {
            members.push(Member { field: ident, key: rename.unwrap_or_else(|| ident.to_string()), ty: &field.ty });
        } else if ident != "source" {
            return Err(Error::new_spanned(ident, "`Lossless` can skip only `source`"));
        }
    }
    if members.len() == fields.len() {
        return Err(Error::new_spanned(name, "`Lossless` needs a field `#[serde(skip)] source: Source<'a>`"));
    }
    Ok(members)
}

/// Adding an optional field changes no existing signature here.
fn expand_constructors(name: &Ident, members: &[Member<'_>]) -> TokenStream {
    let (optional, required): (Vec<_>, Vec<_>) = members.iter().partition(|member| member.is_optional());
    let parameters = required.iter().map(|Member { field, ty, .. }| quote!(#field: #ty));
    let required_fields = required.iter().map(|member| member.field);
    let optional_fields = optional.iter().map(|member| member.field);
    let setters = optional.iter().map(|Member { field, ty, .. }| {
        let (method, doc) = (format_ident!("with_{field}"), format!("Sets [`{field}`](Self::{field})."));
        quote! {
            #[doc = #doc]
            #[must_use]
            pub fn #method(self, #field: #ty) -> Self {
                Self { #field, ..self }
            }
        }
    });
    quote! {
        impl<'a> #name<'a> {
            /// Creates a value from its required fields. Every optional field is `None`.
            #[allow(clippy::too_many_arguments)]
            pub fn new(#(#parameters),*) -> Self {
                Self { #(#required_fields,)* #(#optional_fields: None,)* source: Source::default() }
            }

            #(#setters)*
        }
    }
}

fn expand_codec(name: &Ident, members: &[Member<'_>]) -> TokenStream {
    let (fields, keys): (Vec<_>, Vec<_>) = members.iter().map(|member| (member.field, &member.key)).unzip();
    let indexes: Vec<_> = (0..members.len()).collect();
    quote! {
        impl<'a> #name<'a> {
            /// Appends the object to `output` as one line of JSON, without a line terminator.
            /// Unmodified members are copied from `source` byte for byte.
            pub fn write(&self, output: &mut String) {
                Field::encode(self, output);
            }

            /// Copies all borrowed data.
            pub fn into_owned(self) -> #name<'static> {
                #name { #(#fields: self.#fields.to_static(),)* source: self.source.into_owned() }
            }

            /// Decodes `members`, which belong to the object `source`.
            #[inline]
            pub(crate) fn from_members(
                source: &'a str,
                members: impl Iterator<Item = RawMember<'a>>,
            ) -> ShapeResult<Self> {
                static TABLE: KeyTable = KeyTable::new(&[#name::KEYS]);
                let mut values = [None; #name::KEYS.len()];
                for member in members {
                    if let Some(value) = TABLE.find_member(&member).and_then(|index| values.get_mut(index)) {
                        *value = Some(member.value());
                    }
                }
                Self::from_values(Source::new(source), |index| values[index])
            }

            /// Decodes the object `source`. `get_value` returns the value of the key at an index of `KEYS`.
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub(crate) fn from_values(
                source: Source<'a>,
                get_value: impl Fn(usize) -> Option<&'a str>,
            ) -> ShapeResult<Self> {
                Ok(Self { #(#fields: decode_member(source.as_str(), #keys, get_value(#indexes))?,)* source })
            }
        }

        impl<'a> Field<'a> for #name<'a> {
            type Owned = #name<'static>;

            #[inline]
            fn decode(raw: &'a str) -> ShapeResult<Self> {
                Mismatch::check_type(raw, Type::Object, "an object")?;
                Self::from_members(raw, raw_members(raw))
            }

            fn encode(&'a self, output: &mut String) {
                let start = output.len();
                let mut editor = ObjectEditor::new(self.source.as_str(), output);
                let mut is_written = [false; #name::KEYS.len()];
                for member in raw_members(self.source.as_str()) {
                    match &*member.decode_key() {
                        #(key if key == #keys.as_bytes() => {
                            let is_duplicate = std::mem::replace(&mut is_written[#indexes], true);
                            rewrite_member(&mut editor, member, (!is_duplicate).then_some(&self.#fields));
                        })*
                        _ => editor.keep(member),
                    }
                }
                #(if !is_written[#indexes] && !self.#fields.is_absent() {
                    self.#fields.encode(editor.add(#keys));
                })*
                editor.finish();
                join_lines(output, start);
            }

            fn to_static(self) -> Self::Owned {
                self.into_owned()
            }
        }
    }
}
