"""When a notebook may be tried without its lesson.

Only if all its own code is definitions that keep no state and share no name with the lesson.
The lesson can then neither change them nor be remembered by them. Anything that is not known to
be such code makes every cell run, and so does a trial in which an answer writes a file, or
fails in a way that its check does not know.
"""

import ast
import builtins
import re
from contextlib import suppress

from torchclinic.grading.master import Master
from torchclinic.grading.restore import Step
from torchclinic.notebookio.names import imports, names_in, parsed

# These reach names, files or earlier results that no reading of the code can tell.
_UNTELLABLE = set("globals locals vars dir eval exec __import__ get_ipython run Out".split())
_BUILTINS = set(vars(builtins)) - _UNTELLABLE - {"_", "open", "setattr", "delattr"} | {"vars"}
_LIBRARIES = """collections contextlib copy functools itertools math numpy random statistics time
safetensors torch torchvision typing""".split()
_DECORATORS = re.compile(
    r"(static|class)method|property|(contextlib\.)?contextmanager|torch\.(no_grad|inference_mode)\(\)"
)
_SWITCHES = re.compile(r"(set|use|enable|register|add)_(?!rng_state|state)")  # of a whole library
_FIXED = ast.Constant, ast.Name, ast.Attribute, ast.Tuple, ast.UnaryOp, ast.BinOp


def without_slow(steps: list[Step], master: Master) -> list[Step]:
    """A slow demonstration runs only if the notebook's own code shares a variable with it."""
    used = {name for code in _own_code(steps, master) for name in names_in(code).used}
    if used & _UNTELLABLE:
        return steps
    variables = used - _imported(master.set_up) - _BUILTINS
    slow = {text for text, is_slow in master.demonstrations.items() if is_slow}
    spare = {text for text in slow if not names_in(text).used & variables}
    return [step for step in steps if step.code.strip() not in spare]


def without_lesson(steps: list[Step], master: Master) -> list[Step]:
    """The same steps, where there is any doubt."""
    cells = _own_code(steps, master)
    set_up = {line.code for line in imports(master.set_up)}
    taken = {name for text in master.demonstrations for name in names_in(text).bound}
    known = (_BUILTINS | _imported(master.set_up)) - taken
    taken |= names_in(master.set_up).bound
    for code in cells:
        repeated = (line.names for line in imports(code) if line.code in set_up)
        bound = names_in(code).bound.difference(*repeated) | names_in(code).assigned
        if bound & taken or not _is_stateless(code):
            return steps
        taken |= bound
        known |= bound
    if any(names_in(code).used - known for code in cells) or _hands_itself_on(cells):
        return steps
    return [step for step in steps if step.code.strip() not in master.demonstrations]


def _own_code(steps: list[Step], master: Master) -> list[str]:
    """Answers, added and edited cells, and tests. Of a bare check, the names that it is given."""
    given = {master.set_up, *master.demonstrations}
    bare = {n: f"print({'(), '.join(c.names)}())" for n, c in master.cases.items()}
    bare = {name: code for name, code in bare.items() if name not in master.extended}
    return [bare.get(s.tests or "", s.code) for s in steps if s.code.strip() not in given]


def _imported(source: str) -> set[str]:
    return {name for line in imports(source) for name in line.names}


def _hands_itself_on(cells: list[str]) -> bool:
    """A function or class that is more than called could, under another name, be given state."""
    trees = [tree for code in cells if (tree := parsed(code))]
    top = (node for tree in trees for node in tree.body)
    defined = {node.name for node in top if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    nodes = [node for tree in trees for node in ast.walk(tree)]
    harmless = {part for node in nodes for part in _only_called_or_named(node)}
    names = (node for node in nodes if isinstance(node, ast.Name) and node not in harmless)
    return any(name.id in defined for name in names) and any(map(_sets_an_attribute, nodes))


def _only_called_or_named(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Call(ast.Name("isinstance" | "super"), arguments):
            return arguments
        case ast.Call(ast.Attribute(function, "apply")):  # as an autograd function is called
            return [function]
        case ast.Call(function):
            return [function]
    return []


def _sets_an_attribute(node: ast.AST) -> bool:
    """Of something other than a method's own object."""
    match node:
        case ast.Attribute(owner, ctx=ast.Store() | ast.Del()):
            return not (isinstance(owner, ast.Name) and owner.id == "self")
    return isinstance(node, ast.Name) and node.id == "vars"


def _is_stateless(code: str) -> bool:
    """The cell only shows things, or only defines things, and stores nothing in a global."""
    if (tree := parsed(code)) is None:
        return False
    names = names_in(code).used
    items = (node.context_expr for node in ast.walk(tree) if isinstance(node, ast.withitem))
    undone = {item.func for item in items if isinstance(item, ast.Call)}  # when its block ends
    with suppress(RecursionError):
        if not any(_may_keep_state(node, names) for node in {*ast.walk(tree)} - undone):
            return all(map(_only_shows, tree.body)) or all(map(_only_defines, tree.body))
    return False


def _may_keep_state(node: ast.AST, global_names: frozenset[str]) -> bool:
    match node:
        case ast.Import(names=modules):
            return any(module.name.split(".")[0] not in _LIBRARIES for module in modules)
        case ast.ImportFrom(module=module, names=[first, *_]):
            return str(module).split(".")[0] not in _LIBRARIES or first.name == "*"
        case ast.Call(ast.Name("vars"), args=[]):
            return True
        case ast.Attribute(attr=name) if _SWITCHES.match(name):
            return ast.unparse(node).partition(".")[0] in global_names
        case ast.Attribute(attr=name) if name.startswith("__"):
            return name not in ("__init__", "__name__")
        case (
            ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del())
        ):
            owner: ast.AST = node
            while isinstance(owner, ast.Attribute | ast.Subscript):
                owner = owner.value
            return not isinstance(owner, ast.Name) or owner.id in global_names | {"cls"}
    return isinstance(node, ast.Global | ast.NamedExpr)


def _only_shows(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Name("print" | "hint" | "progress"))):
            return True
    return False


def _only_defines(node: ast.stmt) -> bool:
    match node:
        case ast.FunctionDef(args=arguments, decorator_list=decorators):
            defaults = filter(None, [*arguments.defaults, *arguments.kw_defaults])
            is_plain = all(_DECORATORS.fullmatch(ast.unparse(each)) for each in decorators)
            return is_plain and all(map(_is_fixed, defaults))
        case ast.ClassDef(bases=bases, body=body, decorator_list=[], keywords=[]):
            return all(map(_is_fixed, bases)) and all(map(_only_defines, body))
        case ast.Assign(value=value) | ast.Expr(value):
            return _is_fixed(value)
    return isinstance(node, ast.Import | ast.ImportFrom | ast.Pass)


def _is_fixed(value: ast.expr) -> bool:
    """Such as `1 / 255` or `torch.float32`: it calls nothing, and makes nothing that can change."""
    return all(isinstance(node, _FIXED) for node in ast.walk(value) if isinstance(node, ast.expr))
