use base64::prelude::*;
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::manifest::fixture;

fn of_secret(entries: &str) -> Secrets {
    let secrets = Secrets::default();
    secrets.add_objects([&fixture(&format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: orders-login}}, stringData: {{{entries}}}}}"
    ))]);
    secrets
}

fn settings(text: &str) -> Object {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"v": text}}).into()
}

#[test]
fn secrets_that_overlap_leave_nothing_behind() {
    let secrets = of_secret("password: abc123, adminPassword: abc123-and-the-rest, token: rest-of-it");
    assert_eq!(secrets.hide("abc123-and-the-rest-of-it, abc123"), "***, ***");
}

#[test]
fn a_value_of_several_lines_is_hidden_a_line_at_a_time() {
    let secrets = of_secret(r#"key: "[keys]\nMIIEvQIBADANBgkqhkiG9w0B\n""#);
    assert_eq!(["[keys]", "MIIEvQIBADANBgkqhkiG9w0B"].map(|line| secrets.hide(line)), ["[keys]", "***"]);
}

#[test]
fn logs_keep_a_users_name() {
    assert_eq!(of_secret("user: postgres, password: hunter22").hide("postgres:hunter22"), "postgres:***");
}

#[test]
fn a_quoted_object_is_left_out_of_a_message_even_if_it_is_cut_short() {
    assert_eq!(without_objects(r#"bad: "{\"data\":{\"a\":\"b\"}}": a number"#), r#"bad: "{***}": a number"#);
    assert_eq!(without_objects(r#"bad: {"data":{"a":"b"#), "bad: {***}");
    assert_eq!(without_objects("jsonpath={.status} failed"), "jsonpath={.status} failed");
}

#[test]
fn a_value_is_hidden_when_it_is_encoded_escaped_or_quoted_in_part() {
    let secrets = Secrets::default();
    secrets.add_all_values(json!({"a": ["*hun\"ter22"], "pin": 4711, "port": 808_080}).as_object().unwrap());
    let message = r#"Kmh1biJ0ZXIyMg== *hun\"ter22 'ter22' `*hun"te...` 4711 808080 'other'"#;
    assert_eq!(secrets.hide_with_pieces(message), "*** *** '***' `***` *** 808080 'other'");
}

#[test]
fn our_own_words_and_the_names_of_objects_stay() {
    let secrets = of_secret("");
    secrets.add_decrypted("", &json!({"mode": "create", "password": "succeeded", "token": "orders", "a": "Zq8Tr41n"}));
    let mut data =
        json!({"Zq8Tr41n": "succeeded", "object": "Secret/orders-login", "message": "1 to create: Zq8Tr41n"});
    secrets.hide_in_data(&mut data);
    assert_eq!(data, json!({"Zq8Tr41n": "succeeded", "object": "Secret/orders-login", "message": "1 to create: ***"}));
    assert_eq!(secrets.hide("create as orders"), "*** as ***");
}

#[test]
fn a_name_tells_a_secret_from_a_setting_about_one() {
    for key in ["DB_PASSWORD", "password2", "smtpPass", "db.pw", "apiKey", "AUTHTOKEN", "--client-secret"] {
        assert!(is_secret_key(key), "{key}");
    }
    for key in ["passwordLength", "PASSWORD_FILE", "existingSecret", "secretName", "key", "topologyKey", "bypass", "é"]
    {
        assert!(!is_secret_key(key), "{key}");
    }
}

#[test]
fn what_looks_like_a_password_is_masked_whatever_its_origin() {
    for (text, expected) in [
        ("postgres://app:p@ss@db/app", "postgres://app:***@db/app"),
        ("redis://:a/b@cache", "redis://:***@cache"),
        ("user = app\npassword = two words\n", "user = app\npassword = ***\n"),
        (r#"{"token": "a\"b", "port": 1}"#, r#"{"token": "***", "port": 1}"#),
        ("run --password=x --verbose", "run --password=*** --verbose"),
        ("psql --password x --no-password --verbose", "psql --password *** --no-password --verbose"),
        ("port 6379\nrequirepass x\n", "port 6379\nrequirepass ***\n"),
        ("app:p@ss@tcp(db:3306)/app", "app:***@tcp(db:3306)/app"),
        ("- token: |-\n    a b\n\n    -c\n  port: 1\n", "- token: |-\n    ***\n\n    ***\n  port: 1\n"),
        ("<password>x y</password>", "<password>***</password>"),
        ("jdbc:mysql://db/app?password=x&ssl=true", "jdbc:mysql://db/app?password=***&ssl=true"),
    ] {
        assert_eq!(Secrets::default().shown(&settings(text)), settings(expected));
    }
    for harmless in [
        "oci://host:5000/app@sha256:ab",
        "amqp://app:$(PASSWORD)@mq",
        "acme/secret:1.2",
        "token: false",
        "proxy_pass http://web;",
    ] {
        assert_eq!(Secrets::default().shown(&settings(harmless)), settings(harmless));
    }
}

#[test]
fn a_noted_field_shows_only_the_lines_that_are_known_to_be_harmless() {
    let (secrets, real) = (Secrets::default(), settings("port 1\nlogin 12c\n"));
    secrets.add_fields(&SecretField::between([&real], &[settings("port 1\nlogin 23d\n")]), [&real]);
    assert_eq!(secrets.shown(&real), settings("port 1\nlogin ***\n"));
    assert_eq!(secrets.shown(&settings("port 1\nlogin byhand\n")), settings("port 1\n***\n"));
    let [one, other] = ["login a", "login b"].map(|text| secrets.shown_for_diff(&settings(text)));
    assert_ne!(one, other);
    assert_eq!(without_marks(one.text("data.v")), HIDDEN);
}

#[test]
fn an_object_that_the_altered_rendering_lacks_is_masked_whole() {
    let (secrets, real) = (Secrets::default(), settings("anything"));
    secrets.add_fields(&SecretField::between([&real], &[]), [&real]);
    assert_eq!(secrets.shown(&real), settings(HIDDEN));
}

#[test]
fn a_key_a_quoted_word_and_a_steps_name_that_are_made_from_a_secret_are_masked() {
    let secrets = Secrets::default();
    secrets.add_decrypted("mode", &json!("zebratype"));
    let rendered = |key: &str, name: &str| {
        let object =
            fixture(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}, data: {{{key}: a}}}}"));
        [object, prose([format!("log in as {name}")])]
    };
    let real = rendered("zebratype", "ZEBRATYPE");
    secrets.add_fields(&SecretField::between(&real, &rendered("gfcsbuzqf", "GFCSBUZQF")), &real);
    assert_eq!(secrets.shown(&real[0]).at("data"), &json!({"***": "***"}));
    assert_eq!(secrets.hide_in_message(r#"log in as ZEBRATYPE: "zebratype""#), r#"log in as ***: "***""#);
}

proptest! {
    #[test]
    fn a_secret_is_found_at_any_offset_in_base64(before in ".{0,5}", secret in "[!-~]{9,20}", after in ".{0,5}") {
        let secrets = Secrets::default();
        secrets.add(&secret);
        let encoded = BASE64_STANDARD.encode(format!("{before}{secret}{after}"));
        let left = secrets.hide(&encoded).replace(HIDDEN, "");
        prop_assert!(left.len() <= encoded.len() - (secret.len() - 2) * 4 / 3, "{left}");
        let sealed = BASE64_STANDARD.encode(format!("{before}{CIPHERTEXT}{after}"));
        prop_assert!(has_ciphertext(&BASE64_STANDARD.encode(&sealed).into()));
        prop_assert!(has_ciphertext(&sealed.into()) && !has_ciphertext(&encoded.into()));
    }

    #[test]
    fn no_text_makes_the_masks_panic(secret in ".{0,8}", text in r#"(.|://|pass: |é|"|@|\n){0,20}"#) {
        let secrets = Secrets::default();
        secrets.add(&secret);
        let text = format!("{text}{secret}");
        secrets.hide_in_message(&text);
        secrets.shown(&settings(&text));
        prop_assert!(secret.is_empty() || secrets.hide_with_pieces(&text).ends_with(HIDDEN));
    }
}
