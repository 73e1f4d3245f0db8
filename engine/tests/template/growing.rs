//! Templates that share a long value give what they would if they copied it.

use serde_json::json;
use stepwell_engine::template::Syntax;
use stepwell_engine::{JsonMap, Value};

use crate::support::{Names, check_all, names, render};

#[rustfmt::skip]
const EXPRESSIONS: &[&str] = &[
    "s ~ 'a' ~ n ~ rows[:2]", "'a' + s + s", "s + 1", "s + rows", "[s] + rows + [{'a': s ~ 1}]", "rows + [m.absent]",
    "s ~ (',' if s else '')", "1 if blank else 2", "s or 1", "(none or s) ~ (s and 2)", "s == ''", "'' != s", "s == s",
    "s | length", "(s ~ 'é') | count", "s is defined", "s is none", "(absent | default(s)) ~ s | default('', true)",
    "s | string ~ s | safe", "[s, n, [s]] | join('-')", "[s, m.absent] | join", "(s ~ 'a') | upper", "(s ~ 'a')[-3:]",
    "'%s|%03d|%s' | format(s, n, rows[:1])", "'%s%s' | format(s, s)", "'%s%s' | format(s, nul)", "'%.3s' | format(s)",
    "'%d' | format(s)", "'%s' | format([s ~ 1])", "'{1}{0}{1}'.format(n, s)", "'{:.3}'.format(s)", "'{}'.format(s, s)",
    "dict(m, **{'k3': s ~ 1, 'z': 1}, y=[s])", "dict(dict(m, a=1), k0=none)", "dict(m, a=m.absent)", "dict(s, a=1)",
    "dict(m, **{n: 1})", "dict(rows, a=1)", "dict(m, a=1) | length", "dict(absent | default({}), a=s)", "dict(m, **s)",
    "dict(**m, a=1, **{'k1': s, 'a': 2})", "dict(**none)", "dict(none, a=1)", "dict(**{'a': s}, b=1)",
    "dict({'z': s, 'k7': 1}, **m)", "dict(k49=1, y=2, **m)", "dict(**{'a': m.absent}, **m)", "dict(m, **step, k1=0)", "dict(**m)",
    "m[key] ~ 1", "m[key ~ 'x'] | default(s) ~ 1", "m.get(key, '') ~ m.get('z', 'z')", "step[key] ~ 1", "s[n] ~ 1",
    "(m | default({})).text ~ 1", "rows[n] ~ rows[-1]", "(rows + [1]) | list", "s | list", "rows | chain([s]) | list",
    "rows | chain([m.absent])", "m | chain({'a': 1})", "rows | chain('ab') | list", "(rows + [1])[-1] ~ (1 in [1] + rows)",
];

fn scope() -> Names {
    let text = "é line\n".repeat(300);
    let mut map: JsonMap = (0..50).map(|at| (format!("k{at}"), at.into())).collect();
    map.insert("text".into(), text.clone().into());
    names(json!({
        "s": text, "m": map, "step": map, "key": "text", "rows": (0..50).collect::<Vec<_>>(), "n": 7,
        "blank": " ".repeat(2000) + "no", "nul": "a\0b",
    }))
}

fn rendered(source: &str, scope: &Names) -> Option<String> {
    let (value, notes) = render(source, Syntax::Plain, scope).ok()?;
    Some(format!("{} {}", serde_json::to_string(&value).unwrap(), notes.warnings.len()))
}

#[test]
fn sharing_changes_no_result() {
    let scope = scope();
    let mut failed = 0;
    check_all(EXPRESSIONS, |expression| {
        // What a filter such as `first` is given is always copied.
        let copied = format!("[{expression}] | first");
        failed += usize::from(rendered(&format!("{{{{ {expression} }}}}"), &scope).is_none());
        ["{{ # }}", "a{{ # }}b{{ nul }}", "{% if n %}{{ # }}{{ s }}{% endif %}"].iter().find_map(
            |form| {
                let [one, other] =
                    [*expression, &copied].map(|it| rendered(&form.replace('#', it), &scope));
                (one != other)
                    .then(|| format!("{expression} in {form}: {one:.200?} and {other:.200?}"))
            },
        )
    });
    assert!(failed < 12, "{failed}");
}

#[test]
fn a_long_text_is_written_whole_wherever_output_is_taken_back() {
    let scope = scope();
    let text = scope.0.get("s").and_then(Value::as_str).unwrap();
    for (source, expected) in [
        ("<{{ s }}{{ nul }}{{ s }}>", format!("<{text}a\0b{text}>")),
        ("<{{ s }}{{ n + 1 }}{{ s }}>", format!("<{text}8{text}>")),
        ("{% filter upper %}{{ s }}{% endfilter %}", text.to_uppercase()),
        ("{% set it %}{{ s }}{% endset %}{{ it | length }}", "2100".into()),
        (
            "{% for it in [[1]] recursive %}{{ s if it == 1 else loop(it) | length }}{% endfor %}",
            "2100".into(),
        ),
    ] {
        let (value, _) = render(source, Syntax::Plain, &scope).unwrap();
        assert!(value.as_str() == Some(&expected), "{source}");
    }
}

#[test]
fn a_name_that_is_set_to_a_long_text_is_a_text_to_whatever_reads_it() {
    #[rustfmt::skip]
    const USES: &[&str] = &[
        "@ ~ 1", "@ | upper", "@[2:9]", "@[0]", "@.upper()", "@ is string", "'line' in @", "@ == s ~ 'x'", "[@] | tojson",
        "{'a': @}", "@ | length", "@.year", "@ * 2", "@ if @ else 0", "'%s' | format(@)", "@ | default(1)", "[@] | max",
    ];
    #[rustfmt::skip]
    const FORMS: &[(&str, &str)] = &[
        ("it", "{% set it = # %}{{ ? }}"),
        ("it", "{% with it = # %}{% set it = it ~ '' %}{{ ? }}{% endwith %}"),
        ("it", "{% if n %}{% set it = # %}{% endif %}{% for a in [1] %}{{ ? }}{% endfor %}"),
        ("it", "{% for it in ['a'] %}{% macro show() %}{{ ? }}{% endmacro %}{% set it = # %}{{ show() }}{% endfor %}"),
        ("ns.t", "{% set ns = namespace(t=#) %}{{ ? }}"),
        ("ns.t", "{% set ns = namespace(t='a') %}{% for a in [1, 2] %}{{ ? }}{% set ns.t = # %}{% endfor %}"),
        ("ns['t']", "{% set ns = namespace() %}{% set ns.t = # %}{{ ? }}"),
        ("other.t", "{% set ns = namespace() %}{% set other = ns %}{% set ns.t = # %}{{ ? }}"),
        ("ns.t", "{% set ns = namespace() %}{% set other = ns %}{% set other.t = # %}{{ ? }}"),
        ("(ns | attr('t'))", "{% set ns = namespace(t=#) %}{{ ? }}"),
    ];
    let (scope, mut failed) = (scope(), 0);
    check_all(FORMS, |(name, form)| {
        USES.iter().find_map(|reading| {
            let source = form.replace('?', &reading.replace('@', name));
            let [one, other] = ["s ~ 'x'", "[s ~ 'x'] | first"]
                .map(|it| rendered(&source.replace('#', it), &scope));
            failed += usize::from(one.is_none());
            (one != other).then(|| format!("{source}: {one:.200?} and {other:.200?}"))
        })
    });
    assert!(failed <= FORMS.len(), "{failed}");
}
