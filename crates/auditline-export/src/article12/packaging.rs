//! Compression and encryption for archives.

use std::io::{self, BufWriter, Write};
use std::str::FromStr;

use age::stream::StreamWriter;
use either::Either::{self, Left, Right};
use flate2::Compression;
use flate2::write::GzEncoder;

const BUFFER_BYTES: usize = 256 << 10;

/// The encodings that are applied to a document: gzip first, then age.
#[derive(Default)]
pub struct Packaging {
    pub gzip: bool,
    /// Any one of these can decrypt the file. With none, it is not encrypted.
    pub recipients: Vec<Recipient>,
}

/// The public key of an age identity: `age1…`.
pub struct Recipient(
    #[expect(deprecated, reason = "most installed `age` programs read no other kind")] age::x25519::Recipient,
);

/// An invalid recipient. The message never includes the input, which may be a private key.
#[derive(Debug, thiserror::Error)]
pub enum InvalidRecipient {
    #[error("that is a private key; `age-keygen -y` prints its recipient")]
    PrivateKey,
    #[error("expected an X25519 recipient, as `age-keygen` prints it: age1 and 58 more characters")]
    Other,
    #[error("the recipient is a low-order X25519 point, which is the public key of no identity")]
    LowOrder,
}

impl FromStr for Recipient {
    type Err = InvalidRecipient;

    fn from_str(text: &str) -> Result<Self, InvalidRecipient> {
        let is_private = text.to_ascii_uppercase().contains("AGE-SECRET-KEY-");
        let recipient = text
            .parse()
            .map_err(|_| if is_private { InvalidRecipient::PrivateKey } else { InvalidRecipient::Other })?;
        let point = bech32::decode(text).ok().and_then(|(_, bytes)| bytes.try_into().ok());
        // A clamped scalar is a multiple of the cofactor, so the product is zero for every low-order point.
        match x25519_dalek::x25519([1; 32], point.ok_or(InvalidRecipient::Other)?) == [0; 32] {
            true => Err(InvalidRecipient::LowOrder),
            false => Ok(Self(recipient)),
        }
    }
}

impl Packaging {
    pub(super) fn extension(&self) -> String {
        [".json", if self.gzip { ".gz" } else { "" }, if self.recipients.is_empty() { "" } else { ".age" }].concat()
    }

    pub(super) fn wrap<W: Write>(&self, file: W) -> io::Result<PackagedWriter<W>> {
        let encrypted = match self.recipients.as_slice() {
            [] => Right(file),
            recipients => {
                let recipients = recipients.iter().map(|recipient| &recipient.0 as &dyn age::Recipient);
                Left(age::Encryptor::with_recipients(recipients).map_err(io::Error::other)?.wrap_output(file)?)
            }
        };
        let compressed = match self.gzip {
            true => Left(GzEncoder::new(encrypted, Compression::default())),
            false => Right(encrypted),
        };
        Ok(BufWriter::with_capacity(BUFFER_BYTES, compressed))
    }
}

type Encrypted<W> = Either<StreamWriter<W>, W>;

/// A writer that compresses and encrypts. The output is only valid after [`finish_packaging`].
pub(super) type PackagedWriter<W> = BufWriter<Either<GzEncoder<Encrypted<W>>, Encrypted<W>>>;

pub(super) fn finish_packaging<W: Write>(writer: PackagedWriter<W>) -> io::Result<W> {
    writer.into_inner()?.either(GzEncoder::finish, Ok)?.either(StreamWriter::finish, Ok)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_point(point: [u8; 32]) -> Result<Recipient, InvalidRecipient> {
        bech32::encode::<bech32::Bech32>(bech32::Hrp::parse("age").unwrap(), &point).unwrap().parse()
    }

    #[test]
    fn every_encoding_of_a_low_order_point_is_rejected() {
        let near_modulus = ["ec", "ed", "ee"].map(|low_byte| format!("{low_byte}{}7f", "ff".repeat(30)));
        let others = [
            "00".repeat(32),
            format!("01{}", "00".repeat(31)),
            "e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800".to_owned(),
            "5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157".to_owned(),
        ];
        for hex in near_modulus.iter().chain(&others) {
            for ignored_bit in [0, 0x80] {
                let mut point: [u8; 32] = const_hex::decode_to_array(hex).unwrap();
                point[31] |= ignored_bit;
                assert!(matches!(parse_point(point), Err(InvalidRecipient::LowOrder)), "{hex}");
            }
        }
        assert!(parse_point(x25519_dalek::X25519_BASEPOINT_BYTES).is_ok());
    }
}
