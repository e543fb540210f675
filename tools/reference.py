"""Writes docs/reference.md from the declarations and comments of the public headers.

usage: reference.py [--check]
"""

import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/reference.md"
FIRST = ["tensor", "expr", "creation", "elementwise", "manipulation", "reduction"]
# Inner headers that declare a part of a public one.
MORE = {"expr.hpp": "detail/readable.hpp", "dlpack.hpp": "detail/exchange.hpp"}
INTRODUCTION = """# Reference

Every public C++ declaration, by header. `<strida/strida.hpp>` includes all but `kernel.hpp`,
`cuda.hpp`, `sycl.hpp`, `dlpack.hpp` and `mpi.hpp`. Names are in namespace `strida` unless a section
says otherwise. `tools/reference.py` writes this page from the headers' comments.

Some parameters have types that you never name. Each takes these:

| Type | Takes |
|---|---|
| `AxisSet` | one integer, braces or a container; left out, all the axes |
| `ExprList` | braces, or a container of `Expr` or of `Tensor` |
| `PadWidths` | one width, `{{before, after}, ...}`, or a container of pairs |
| `Cuts` | a count of parts, or positions in braces or a container |
| `Nested` | elements in braces, to any depth |
| `ConvPadding` | one width, or for each axis a width or `{before, after}` |
| `Limit`, `Bound` | an operand or an integer, or `none` |
| `MappedAxes` | one integer, or in braces an integer or `none` for each argument |
| `Target` | a `Tensor`, but not an `Expr` |
| `Path` | a string or a `std::filesystem::path` |
| `AnyInteger`, `Flag`, `Flags` | an integer of any type; a bool; one bool or a list of them |
"""
# Constructors from the library's own types, and what every value type has.
HIDDEN = re.compile(
    r"= delete|&\) (noexcept )?= default|detail::(Ref|Backend|State)|^(class|struct) \w+;|^~"
    r"|^extern|^using (namespace|\w*Error::|std::runtime_error)|^static constexpr KeepDims make"
    r"|\w::operator"
)


@dataclass
class Group:
    """Declarations that follow one comment."""

    comment: str = ""
    declarations: list[str] = field(default_factory=list)
    title: str = ""


class Header:
    """A reader of just as much C++ as the headers use, in the form that clang-format gives it."""

    def __init__(self, text: str) -> None:
        self.text = re.sub(r"^#(.*\\\n)*.*$|^\s*// NOLINT.*$", "", text, flags=re.MULTILINE)
        self.at = 0

    def take(self, pattern: str) -> re.Match[str] | None:
        found = re.compile(pattern).match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found

    def take_braces(self) -> str:
        start, depth = self.at, 0
        while True:
            depth += {"{": 1, "}": -1}.get(self.text[self.at], 0)
            self.at += 1
            if depth == 0:
                return self.text[start : self.at]

    def take_declaration(self) -> str:
        """Up to its semicolon or its body. An enumeration or an initialiser keeps its braces."""
        words, depth = "", 0
        while not (depth == 0 and self.take(";")):
            letter = self.text[self.at]
            if letter != "{":
                depth += {"(": 1, ")": -1}.get(letter, 0)
                words += letter
                self.at += 1
            elif (
                depth > 0
                or words.startswith("enum")
                or re.search(r"(= |requires\([^)]*\) )$", words)
            ):
                words += self.take_braces()
            else:
                self.take_braces()
                words = re.sub(r"\)\s*: \w+[({].*", ")", words, flags=re.DOTALL)
                if not self.take(r"(?=\s*[,{])"):  # Those braces were a member's initialiser.
                    break
        remark = self.take(r" +//(/<)?(.*)")
        return words.rstrip() + ";" + (f"  //{remark[2]}" if remark else "")

    def groups(self, scope: str = "", is_public: bool = True) -> Iterator[Group]:
        """Those of a namespace or a class, up to its closing brace."""
        group = Group()
        while not self.take(r"\s*(\};?( +// namespace.*)?|\Z)"):
            if self.take(r"[ \t]*\n[ \t]*(?=\n)") or (
                group.declarations and re.compile(r"\s*//").match(self.text, self.at)
            ):
                yield group
                group = Group()
                continue
            self.take(r"\s*")
            if comment := self.take(r"///? ?(.*)"):
                group.comment += comment[1] + "\n"
            elif access := self.take(r"(public|private|protected):"):
                is_public = access[1] == "public"
            elif space := self.take(r"(?:inline )?namespace ([\w:]+) \{"):
                yield group
                inner = list(self.groups(scope))
                if "detail" not in space[1]:
                    yield from inner
                group = Group()
            elif kind := self.take(
                r"(template <[^;{]*>\s*)?(class|struct) (\[\[\w+\]\] )?(\w+)[^;{]*\{"
            ):
                members = list(self.groups(kind[4], kind[2] == "struct"))
                if is_public:
                    yield from of_a_class(kind, scope, group, members)
                group = Group()
            else:
                declaration = self.take_declaration()
                is_internal = "library's own use" in group.comment or HIDDEN.search(declaration)
                if is_public and not is_internal:
                    group.declarations.append(tidy(declaration))
                elif not group.declarations and "/ " not in declaration:
                    group.comment = "" if is_internal or not is_public else group.comment
        yield group


def of_a_class(kind: re.Match[str], scope: str, own: Group, members: list[Group]) -> list[Group]:
    """A small struct is shown whole. Any other has a section, with its members as groups."""
    heading = tidy(kind[0].rstrip(" {"))
    lines = [line for member in members for line in member.declarations]
    if not any(member.comment for member in members) or not lines:
        body = "".join("\n" + textwrap.indent(line, "  ") for line in lines)
        own.declarations.append(f"{heading} {{{body}\n}};" if lines else f"{heading};")
        return [own]
    if kind[2] == "struct":
        body = "".join(
            textwrap.indent(member.comment, "  // ")
            + textwrap.indent("\n".join(member.declarations), "  ")
            + "\n"
            for member in members
            if member.declarations
        )
        own.declarations.append(f"{heading} {{\n{body}}};")
        return [own]
    title = f"{scope}::{kind[4]}" if scope else kind[4]
    return [
        Group(own.comment, [f"{heading};"], f"`{title}`"),
        *members,
        Group(title="Other declarations"),
    ]


def tidy(declaration: str) -> str:
    """Without what a caller need not know, and wrapped again."""
    words = re.sub(
        r"(strida::)?(detail|operators)::|\binline |STRIDA_HOST_DEVICE |\[\[\w+\]\] ",
        "",
        declaration,
    )
    if words.startswith("enum"):
        return words.replace("///<", "//")
    code, _, remark = words.partition("  //")
    code = re.sub(
        r"\brequires( requires\(.*?\}|\(.*?\)(?= )| \S+?<.*?>(?=\s))\s*", "", code, flags=re.DOTALL
    )
    template, code = code.split("\n", 1) if code.startswith("template") else ("", code)
    first, *rest = " ".join(code.split()).replace("( ", "(").split(", ")
    lines = [template, first] if template else [first]
    for piece in rest:
        fits = len(lines[-1]) + len(piece) < 98
        lines[-1] += f", {piece}" if fits else ","
        lines += [] if fits else [f"    {piece}"]
    return "\n".join(lines) + (f"  //{remark}" if remark else "")


def render(path: Path) -> Iterator[str]:
    text = path.read_text()
    if path.name in MORE:
        text += re.sub(r"\A(//.*\n)*", "", (path.parent / MORE[path.name]).read_text())
    inner = re.search(r"^namespace (strida::(?!functions|detail)\w+) \{", text, re.MULTILINE)
    yield f"## {path.name}"
    text = re.sub(r"(//.*\n)+(?=namespace operators|using namespace)", "", text)
    if inner:
        yield f"In namespace `{inner[1]}`."
    title = ""
    code: list[str] = []
    for group in [*Header(text).groups(), Group(title="The end")]:
        is_prose = bool(group.comment) and not group.declarations
        if code and (group.title or is_prose):
            yield "```cpp\n" + "\n\n".join(code) + "\n```"
            code = []
        title = group.title or title
        if title and (is_prose or group.declarations):
            yield f"### {title}"
            title = ""
        if is_prose:
            yield re.sub(r"(?<!`)<strida/\S+>", r"`\g<0>`", group.comment.strip())
        elif group.declarations:
            code.append(textwrap.indent(group.comment, "// ") + "\n".join(group.declarations))


def main() -> int:
    public = ROOT / "include/strida"
    paths = [*public.glob("*.hpp"), *ROOT.glob("mpi/include/strida/*.hpp")]
    paths.remove(public / "strida.hpp")
    paths.sort(
        key=lambda path: (FIRST.index(path.stem) if path.stem in FIRST else len(FIRST), path.name)
    )
    links = ", ".join(f"[{path.stem}](#{path.stem}hpp)" for path in paths)
    parts = [INTRODUCTION.strip(), textwrap.fill(f"Headers: {links}.", 100)]
    page = "\n\n".join(parts + [part for path in paths for part in render(path)]) + "\n"
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(page)
    elif PAGE.read_text() != page:
        print("docs/reference.md is out of date: run tools/reference.py")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
