"""Hides from mypy the ways to index arrays of a fixed rank, of which numpy's stubs list dozens.

Our arrays have no declared rank, so they fit all of these. mypy tries each one anew at each level
of `a[b[c]]`, and takes minutes over one such line.
"""

from collections.abc import Callable

from mypy.nodes import Decorator, OverloadedFuncDef, OverloadPart
from mypy.plugin import ClassDefContext, Plugin


class IndexingAtAnyRank(Plugin):
    def get_customize_class_mro_hook(
        self, fullname: str
    ) -> Callable[[ClassDefContext], None] | None:
        return _drop_fixed_ranks if fullname == "numpy.ndarray" else None


def _drop_fixed_ranks(context: ClassDefContext) -> None:
    for method in context.cls.defs.body:
        if isinstance(method, OverloadedFuncDef) and method.name == "__getitem__":
            method.unanalyzed_items = list(filter(_takes_any_array, method.unanalyzed_items))
            method.items = method.unanalyzed_items.copy()


def _takes_any_array(overload: OverloadPart) -> bool:
    assert isinstance(overload, Decorator)
    array = overload.func.arguments[0].type_annotation
    return array is None or str(array).startswith("NDArray")


def plugin(version: str) -> type[Plugin]:
    return IndexingAtAnyRank
