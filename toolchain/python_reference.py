"""Makes the manual's Python reference from the package's source, which it reads and does not import."""

import ast
import itertools
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1] / "python" / "lanner"

# Each public name stands under the heading of the module that defines it.
SECTIONS = {
    "Commands": ("_functions", "_pages"),
    "Models": ("_model",),
    "Objects": ("_detections", "_tracker"),
    "Datasets": ("_dataset",),
    "Progress and events": ("_events",),
    "What commands return": ("_reports",),
    "Errors": ("_errors",),
}
ALIASES = "PathLike", "Data", "ModelLike", "Line", "OnProgress", "OnEvent"
FIRST = "load", "Detections"

Definition = ast.FunctionDef | ast.ClassDef | ast.Assign


def prose(text: str) -> str:
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in text.split("\n\n"))


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def with_docstrings(body: list[ast.stmt]) -> Iterator[tuple[ast.stmt, str]]:
    """An assignment's is the string after it."""
    for node, after in itertools.zip_longest(body, body[1:]):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node, ast.get_docstring(node) or ""
        else:
            value = after.value.value if isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant) else ""
            yield node, str(value)


def decorators_of(function: ast.FunctionDef) -> set[str]:
    return {ast.unparse(one).rpartition(".")[2] for one in function.decorator_list}


class Reference:
    def __init__(self, keywords: str) -> None:
        self.modules = {file.stem: ast.parse(file.read_text()) for file in sorted(PACKAGE.glob("*.py"))}
        self.modules["_options"] = ast.parse(keywords)
        self.definitions: dict[str, tuple[str, Definition, str]] = {}
        for module, tree in self.modules.items():
            for node, docstring in with_docstrings(tree.body):
                if isinstance(node, Definition):
                    name = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else node.name
                    self.definitions[name] = module, node, docstring
        listed = self.definitions["__all__"][1]
        assert isinstance(listed, ast.Assign)
        self.public: list[str] = ast.literal_eval(listed.value)

    def fields_of(self, name: str) -> Iterator[tuple[str, str, str]]:
        """Each with its type and its docstring. Those of bases that are not public come first."""
        node = self.definitions[name][1]
        assert isinstance(node, ast.ClassDef)
        for base in map(ast.unparse, node.bases):
            if base in self.definitions and base not in self.public:
                yield from self.fields_of(base)
        for member, docstring in with_docstrings(node.body):
            if isinstance(member, ast.FunctionDef) and member.name == "__init__":
                own = list(with_docstrings(member.body))
            else:
                own = [(member, docstring)]
            for one, text in own:
                if isinstance(one, ast.AnnAssign):
                    yield ast.unparse(one.target).removeprefix("self."), ast.unparse(one.annotation), text
                elif (
                    isinstance(one, ast.FunctionDef)
                    and one.returns
                    and decorators_of(one) & {"property", "cached_property"}
                ):
                    yield one.name, ast.unparse(one.returns), text

    def call_text(self, title: str, function: ast.FunctionDef, docstring: str) -> list[str]:
        if not docstring:
            raise SystemExit(f"{title} is public, so it needs a docstring")
        given = function.args
        defaults: list[ast.expr | None] = [None] * (len(given.args) - len(given.defaults))

        def parameter(one: ast.arg, default: ast.expr | None) -> str:
            return ast.unparse(one) + (f" = {ast.unparse(default)}" if default else "")

        parts = [parameter(*one) for one in zip(given.args, [*defaults, *given.defaults], strict=True)]
        parts += [f"*{ast.unparse(given.vararg)}"] if given.vararg else ["*"] if given.kwonlyargs else []
        parts += [parameter(*one) for one in zip(given.kwonlyargs, given.kw_defaults, strict=True)]
        parts = [one for one in parts if one != "self"] + (["**options"] if given.kwarg else [])
        result = f" -> {ast.unparse(function.returns)}" if function.returns and function.name != "__init__" else ""
        signature = f"{title}({', '.join(parts)}){result}"
        if len(signature) > 100:
            signature = f"{title}(\n" + "".join(f"    {one},\n" for one in parts) + f"){result}"
        texts = [f"```py\n{signature}\n```", prose(docstring)]
        if given.kwarg and isinstance(given.kwarg.annotation, ast.Subscript):
            names = dict.fromkeys(name for name, _, _ in self.fields_of(ast.unparse(given.kwarg.annotation.slice)))
            texts.append("[Options](options.md): " + ", ".join(f"`{name}`" for name in names) + ".")
        return texts

    def class_text(self, node: ast.ClassDef, docstring: str) -> list[str]:
        methods = [one for one in node.body if isinstance(one, ast.FunctionDef)]
        methods = [one for one in methods if not decorators_of(one) & {"overload", "property", "cached_property"}]
        # Users make only those whose arguments are checked.
        made = [one for one in methods if one.name == "__init__" and one.decorator_list]
        texts = self.call_text(f"lanner.{node.name}", made[0], docstring) if made else [prose(docstring)]
        rows = [
            f"| `{name}` | `{cell(kind)}` | {cell(text)} |"
            for name, kind, text in self.fields_of(node.name)
            if not name.startswith("_")
        ]
        if rows:
            texts.append("\n".join(["| Name | Type | Notes |", "|---|---|---|", *rows]))
        for method in methods:
            if not method.name.startswith("_"):
                title = f"{node.name}.{method.name}"
                texts += [f"#### {title}", *self.call_text(title, method, ast.get_docstring(method) or "")]
        return texts

    def entry(self, name: str) -> list[str]:
        _, node, docstring = self.definitions[name]
        if not docstring:
            raise SystemExit(f"lanner.{name} is public, so it needs a docstring")
        if isinstance(node, ast.FunctionDef):
            return [f"### {name}", *self.call_text(f"lanner.{name}", node, docstring)]
        if isinstance(node, ast.Assign):
            return [f"### {name}", f"```py\n{ast.unparse(node)}\n```", prose(docstring)]
        bases = [one for one in map(ast.unparse, node.bases) if one in self.public or one.endswith("Error")]
        kinds = " and ".join(f"`{one}`" for one in bases)
        return [f"### {name}", *self.class_text(node, f"{docstring} It is a kind of {kinds}." if bases else docstring)]

    def aliases(self) -> str:
        rows = ["| Name | Stands for | Notes |", "|---|---|---|"]
        for name in ALIASES:
            _, node, docstring = self.definitions[name]
            assert isinstance(node, ast.Assign)
            rows.append(f"| `{name}` | `{cell(ast.unparse(node.value))}` | {cell(docstring)} |")
        return "\n".join(rows)


def python_page(keywords: str) -> str:
    """`keywords` is the text that _options.py is about to get."""
    reference = Reference(keywords)
    parts = [
        "<!-- `make reference` writes this file from the docstrings in python/lanner/. -->\n\n# Python reference",
        prose(ast.get_docstring(reference.modules["__init__"]) or ""),
        "[Python and C++](libraries.md) shows these in use.",
    ]
    left = set(reference.public)
    for title, modules in SECTIONS.items():
        names = [name for own in modules for name, (module, *_) in reference.definitions.items() if module == own]
        parts.append(f"## {title}")
        for name in sorted((name for name in names if name in left), key=lambda name: name not in FIRST):
            parts += reference.entry(name)
            left.remove(name)
    if left:
        raise SystemExit(f"no section of the Python reference has {', '.join(sorted(left))}")
    return "\n\n".join([*parts, "## Types in the signatures", reference.aliases()]) + "\n"
