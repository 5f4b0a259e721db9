//! Classifies object keys by what their values hold.
//!
//! A key is split into words, so `customerEmail` and `home_phone_number` match, while `email_subject` and `max_users`
//! do not.

use auditline::redact::scan::{is_in_list, split_words};

use super::matches::Category;
use super::policy::Policy;
use super::treatment::Treatment;

/// Suffixes of a key, with the words concatenated.
const PERSONAL_SUFFIXES: &[(Category, &str)] = &[
    (Category::Email, "email emailaddress emailaddr mailaddress 邮箱 电子邮件"),
    (Category::Phone, "phone telephone tel telefon cellphone fax msisdn whatsapp mobilenumber contactnumber 电话 手机"),
    (
        Category::Card,
        "creditcard debitcard bankcard cardnumber ccnumber cvv cvc cardholder cardverification cardverificationcode securitycode cardexpiry 卡号 银行卡",
    ),
    (Category::Account, "iban accountnumber acctnumber bankaccount routingnumber sortcode kontonumber 账号 帐号 账户"),
    (Category::Ip, "ipaddress clientip remoteip sourceip remoteaddr"),
    (Category::User, "username userid screenname nickname createdby updatedby requestedby 用户名"),
    (
        Category::Personal,
        "firstname lastname fullname middlename givenname familyname maidenname realname surname forename \
         vorname nachname birthdate birthday dateofbirth dob ssn socialsecurity passport passportid nationalid \
         taxid idcard idnumber driverlicense driverslicense licenseplate homeaddress streetaddress postaladdress \
         billingaddress shippingaddress mailingaddress deliveryaddress addressline street postcode postalcode \
         zipcode zip birthyear yearofbirth salary wage income gender sex ethnicity religion diagnosis pregnant \
         latitude longitude coordinates mrn medicalrecord nhs insurancenumber policynumber licensenumber taxnumber \
         姓名 身份证 住址 出生日期",
    ),
];
/// Words that are personal only as a whole key.
const PERSONAL_KEYS: &[(Category, &str)] = &[
    (Category::Email, "mail"),
    (Category::Phone, "mobile"),
    (Category::Card, "pan"),
    (Category::Ip, "ip"),
    (Category::Personal, "address age lat lon lng pin tin sin bsn cpf 地址"),
];
const ENTITY_WORDS: &[(Category, &str)] = &[
    (Category::Card, "card"),
    (Category::Account, "account acct konto"),
    (
        Category::User,
        "user person people customer patient employee candidate applicant student contact actor author owner \
         assignee recipient sender holder login reviewer committer member passenger guest attendee participant \
         subscriber buyer payer payee beneficiary driver citizen resident voter",
    ),
];
/// Last words of a key, also before `name` or `id`, whose value may be operational.
const OPERATIONAL_WORDS: &[(Treatment, &str)] = &[
    (
        Treatment::Location,
        "path filepath pathname file filename dofile dir directory directories folder cwd workdir root glob url uri \
         href endpoint",
    ),
    (Treatment::PossibleLocation, "source src destination dest dst target input output key"),
    (
        Treatment::Resource,
        "repo repository repositories branch ref base head commit revision table column schema database db dataset \
         collection index bucket namespace cluster region zone project workspace service package module library \
         image container pod deployment resource function workflow pipeline job queue channel environment host \
         hostname server model tool program method action operation mode format encoding mimetype",
    ),
    (Treatment::Version, "version"),
    (Treatment::Keyword, "type kind status state level sort order direction language lang tag label event"),
    (Treatment::Identifier, "id uid uuid guid sha hash digest checksum traceparent"),
    (Treatment::Sql, "sql ddl"),
    (Treatment::Query, "query queries statement stmt"),
    (Treatment::Command, "command cmd cmdline commandline argv"),
    (Treatment::Content, "content body text message comment note description title subject prompt data"),
];
/// First words that denote a count or a flag.
const COUNT_PREFIXES: &str = "max min num n count total is has include exclude use";
const IGNORED_WORDS: &str = "value list str string text raw primary secondary home work";

/// The maximum number of trailing words that are compared with [`PERSONAL_SUFFIXES`].
const MAX_WORDS: usize = 4;
/// Bounds the cache, since evidence may contain any number of distinct keys of any length.
const MAX_CACHE_ENTRIES: usize = 4096;
const MAX_CACHED_LENGTH: usize = 128;

pub(super) struct KeyClassifier {
    personal_keys: Vec<String>,
    kept_keys: Vec<String>,
    cache: foldhash::HashMap<Box<[u8]>, Treatment>,
}

impl KeyClassifier {
    pub(super) fn new(policy: &Policy) -> Self {
        let joined = |keys: &[String]| keys.iter().map(|key| split_lowercase_words(key).concat()).collect();
        let (personal_keys, kept_keys) = (joined(&policy.personal_keys), joined(&policy.kept_keys));
        Self { personal_keys, kept_keys, cache: Default::default() }
    }

    #[inline]
    pub(super) fn classify(&mut self, key: &[u8]) -> Treatment {
        self.cache.get(key).copied().unwrap_or_else(|| self.classify_uncached(key))
    }

    fn classify_uncached(&mut self, key: &[u8]) -> Treatment {
        let words = split_lowercase_words(&String::from_utf8_lossy(key));
        let joined = words.concat();
        let has_suffix_in = |list: &[String]| list_suffixes(&words, words.len()).any(|suffix| list.contains(&suffix));
        let is_personal = self.personal_keys.contains(&joined);
        let treatment = if !is_personal && self.kept_keys.contains(&joined) {
            Treatment::Kept
        } else if is_personal || (key.len() <= MAX_CACHED_LENGTH && has_suffix_in(&self.personal_keys)) {
            Treatment::Personal(Category::Personal)
        } else {
            classify_built_in(words)
        };
        if self.cache.len() == MAX_CACHE_ENTRIES {
            self.cache.clear();
        }
        if key.len() <= MAX_CACHED_LENGTH {
            self.cache.insert(key.into(), treatment);
        }
        treatment
    }
}

fn classify_built_in(words: Vec<String>) -> Treatment {
    match words.concat().as_str() {
        "name" | "displayname" | "field" | "attribute" => Treatment::FieldName,
        "value" => Treatment::FieldValue,
        "number" | "handle" => Treatment::Identifier,
        "commands" | "cmds" => Treatment::Commands,
        _ => classify_personal(words.clone()).or_else(|| classify_operational(&words)).unwrap_or_default(),
    }
}

fn classify_operational(words: &[String]) -> Option<Treatment> {
    let find = |word: &str| find_entry(OPERATIONAL_WORDS, word.trim_end_matches(|digit: char| digit.is_ascii_digit()));
    let (last, earlier) = words.split_last()?;
    let is_qualifier = is_in_list("name names id ids", last.as_bytes());
    let qualified = earlier.last().filter(|_| is_qualifier).and_then(|word| find(word));
    let qualified = qualified.filter(|treatment| matches!(treatment, Treatment::Location | Treatment::Resource));
    qualified.or_else(|| list_suffixes(words, 2).rev().find_map(|suffix| find(&suffix)))
}

fn classify_personal(mut words: Vec<String>) -> Option<Treatment> {
    if words.first().is_some_and(|first| is_in_list(COUNT_PREFIXES, first.as_bytes())) {
        return None;
    }
    for word in &mut words {
        let unnumbered = word.trim_end_matches(|character: char| character.is_ascii_digit());
        *word = if is_in_list("no nr num nummer", unnumbered.as_bytes()) { "number" } else { unnumbered }.to_owned();
    }
    while words.pop_if(|word| word.is_empty() || is_in_list(IGNORED_WORDS, word.as_bytes())).is_some() {}
    let personal = |words: &[String]| {
        let whole = || find_entry(PERSONAL_KEYS, &words.concat());
        list_suffixes(words, MAX_WORDS).find_map(|suffix| find_entry(PERSONAL_SUFFIXES, &suffix)).or_else(whole)
    };
    let (last, earlier) = words.split_last()?;
    let preceding_entity = || find_entry(ENTITY_WORDS, earlier.last()?);
    let category = personal(&words).or_else(|| match last.strip_suffix('s').unwrap_or(last) {
        "number" => personal(earlier).or_else(preceding_entity),
        "name" | "id" | "addres" | "ip" | "age" => preceding_entity().filter(|&category| category != Category::Card),
        _ => None,
    });
    category.map(Treatment::Personal).or(find_entry(ENTITY_WORDS, last).map(Treatment::Entity))
}

/// Yields the last word, the last two concatenated, and so on up to `max_words`.
fn list_suffixes(words: &[String], max_words: usize) -> impl DoubleEndedIterator<Item = String> {
    (1..=words.len().min(max_words)).map(|count| words[words.len() - count..].concat())
}

/// Looks up `word` in the singular or plural. Chinese has no word separators, so its entries match as substrings.
fn find_entry<T: Copy>(table: &[(T, &str)], word: &str) -> Option<T> {
    let matches = |entry: &str| match entry.is_ascii() {
        true => word.strip_prefix(entry).is_some_and(|rest| {
            matches!(rest, "" | "s" | "number") || (rest == "es" && entry.ends_with(['s', 'x', 'h']))
        }),
        false => word.contains(entry),
    };
    table.iter().find(|(_, entries)| entries.split(' ').any(matches)).map(|&(value, _)| value)
}

fn split_lowercase_words(key: &str) -> Vec<String> {
    let characters: Vec<_> = key.chars().collect();
    split_words(&characters).map(|word| word.iter().flat_map(|character| character.to_lowercase()).collect()).collect()
}
