import pytest

from gameable.determinism import scan_paths

FORBIDDEN = {
    "Math.random": [
        "Math.random()",
        "Math . /* gap */ random()",
        "Math?.random()",
        "Math['random']()",
        "Math?.[`random`]()",
        "globalThis['Math'].random()",
        r"\u004dath.r\u{61}ndom()",
        "`a ${`b ${ {k: Math.random()}.k }`} c`",
        "'\\'' + Math.random() + '//'",
        "u = 'http://a'; Math.random()",
        "/['\"`]/.test(Math.random())",
        "x = /[/*]/; Math.random() // */",
        "if (x) /'/.test(Math.random()) // '",
        "function f() { return /'/.test(Math.random()) } // '",
        "a / Math.random() / b",
        "f(a) / Math.random() / b",
        "a++ / Math.random() / b",
        "a! / Math.random() / b",
        "a.in / Math.random() / b",
        "a.if(b) / Math.random() / b",
        "a = b ? !/'/.test(Math.random()) : '' ",
        "x = <p>Don't {Math.random()} isn't</p>",
        "x = <a href='\\'>http://a <b {...c} d={Math.random()} /></a>",
        "x = <><br/>/* {Math.random()} */</>",
        "f = <T,>(x: T) => Math.random()",
        "let f: <T>(x: T) => T = Math.random",
    ],
    "Math.floor": ["Math.floor(x)"],
    "Math": ["const { random } = Math", "Math[name]()"],
    "Date.now": ["Date.now()", "new Foo(Date.now)"],
    "new Date": ["new Date()", "new Date"],
    "Date": ["Date()", "const D = Date;", "x = { d: Date }", "f(a ? b : Date)"],
    "crypto.randomUUID": ["crypto.randomUUID()", "window.crypto!.randomUUID()"],
    "performance.now": ["performance.now()"],
    "setTimeout": ["setTimeout(f)", "window.setTimeout(f)", "self['setTimeout'](f)"],
    "setInterval": ["setInterval(f)"],
    "setImmediate": ["const later = setImmediate"],
    "fetch": ["fetch(u)", "fetch?.(u)"],
    "XMLHttpRequest": ["new XMLHttpRequest()"],
    "fs": ["import x from 'fs'", 'import "fs"', "require('fs')", "require(`fs`)", "export * from 'fs'"],
    "node:fs": ["import { a } from 'node:fs'", "import x = require('node:fs')"],
    "node:fs/promises": ["import('node:fs/promises')"],
    "process.hrtime": ["process.hrtime.bigint()", "const { hrtime } = process"],
    "process.nextTick": ["process.nextTick(f)", "process['nextTick'](f)"],
    "await": ["await x", "for await (a of b) {}"],
    "async": ["async function f() {}", "f = async () => 1", "f = async x => 1", "class A { async *f() {} }"],
    "1.5": ["x = 1.5", "x = -1.5"],
    ".5": ["x = .5", "a?.5:1"],
    "1.": ["x = 1."],
    "1e-3": ["x = 1e-3"],
    "1_0.0": ["x = 1_0.0"],
    "require": ["require('f' + 's')", "const r = require;", "require(`${a}`)"],
    "import": ["import(name)"],
    r"\x66s": [r"require('\x66s')"],
    "eval": ["eval(x)"],
    "Function": ["new Function(x)"],
    "globalThis": ["globalThis[name]"],
}
CLEAN = [
    "// Math.random()\n/* await\n1.5 */",
    "#!/usr/bin/env fetch",
    "x = ['Date', \"new Date\", `fetch ${1} $ 0.5 \\${await x}`, 'fs']",
    "x = /Math.random() 1.5/g",
    "{}\n/await'/.test(x)\n!/await'/.test(x)",
    "x = 1n + 10_000n + 0xE + 0x1e3 + 7 + a1.e2 + [...b][0]",
    "prefetch(myMath.floor, updateDate.now, { async: true })",
    "import a from './fs'; import b from 'fstream'; import.meta.url; require.main",
    "x = <p title='fetch'>await version 1.5</p>",
    "function f(a: Date, b?: Date): Date { const c: Date = a; return c instanceof Date }",
    "interface A { at: Date; all: Date[]; more: Array<Date> }",
]


def found(tmp_path, source, name="rules.tsx"):
    (tmp_path / name).write_text(source)
    return [(violation.line, violation.token) for violation in scan_paths(tmp_path)]


@pytest.mark.parametrize(("token", "source"), [(token, each) for token, all_ in FORBIDDEN.items() for each in all_])
def test_each_spelling_is_found(tmp_path, token, source):
    assert found(tmp_path, source) == [(1, token)]


@pytest.mark.parametrize("source", CLEAN)
def test_text_types_and_integers_do_not_count(tmp_path, source):
    assert found(tmp_path, source) == []


def test_lines_are_counted_through_comments_and_templates(tmp_path):
    assert found(tmp_path, "/*\n*/ `\n${\nfetch()}\n`\n0.5") == [(4, "fetch"), (6, "0.5")]


def test_a_cast_in_typescript_is_no_element(tmp_path):
    assert found(tmp_path, "x = <b>fetch() + '</b>'", "rules.ts") == [(1, "fetch")]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("'a", "unclosed '"),
        ("/* a", "unclosed /*"),
        ("`a", "unclosed `"),
        ("`${a", "unclosed {"),
        ("f(a", "unclosed ("),
        ("f(a]", "unmatched ]"),
    ],
)
def test_a_broken_file_is_never_clean(tmp_path, source, reason):
    assert found(tmp_path, f"\n{source}") == [(2, f"unparsable ({reason})")]
