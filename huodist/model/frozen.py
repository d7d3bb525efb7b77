"""The base of the frozen dataclasses.

`@dataclass(frozen=True)` compiles six methods for each class, which for all of ours is a fifth of a small run.
These classes share one of each. They are dataclasses still, for `replace`, `fields` and type checkers.
"""

from collections.abc import Callable
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import Any, ClassVar, dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen:
    """The base of a frozen dataclass.

    A subclass that is declared with `eq=False` compares by identity, which suits one that holds arrays.
    """

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    _compared: ClassVar["attrgetter[Any]"]

    def __init_subclass__(cls, eq: bool = True) -> None:
        super().__init_subclass__()
        cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would work out a signature for it
        dataclass(cls, init=False, repr=False, eq=False)
        cls.__init__ = _initializer(fields(cls))  # type: ignore[method-assign]
        cls._compared = attrgetter("__class__", *(each.name for each in fields(cls) if each.compare))
        if not eq and "__eq__" not in vars(cls):
            cls.__eq__, cls.__hash__ = object.__eq__, object.__hash__  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        """Check the values."""

    def __setattr__(self, name: str, value: object = None) -> None:
        raise FrozenInstanceError(f"cannot change {name!r} of a {type(self).__name__}")

    __delattr__ = __setattr__

    def __eq__(self, other: object) -> bool:
        return self._compared(self) == self._compared(other) if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._compared(self))

    def __repr__(self) -> str:
        shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
        return f"{type(self).__qualname__}({', '.join(shown)})"


def _initializer(declared: tuple[Field[Any], ...]) -> Callable[..., None]:
    positional = [each.name for each in declared if not each.kw_only]
    defaults = {each.name: each.default for each in declared}
    factories = {each.name: each.default_factory for each in declared if each.default_factory is not MISSING}
    required = {name for name, default in defaults.items() if default is MISSING} - factories.keys()

    def initialize(self: Frozen, /, *arguments: Any, **keywords: Any) -> None:
        given = dict(zip(positional, arguments, strict=False), **keywords)
        if len(given) < len(arguments) + len(keywords) or not required <= given.keys() <= defaults.keys():
            raise TypeError(
                f"{type(self).__name__} takes {', '.join(defaults)}, "
                f"and got {len(arguments)} values and the keywords {list(keywords)}"
            )
        made = {name: make() for name, make in factories.items() if name not in given}
        vars(self).update(defaults, **made, **given)
        self.__post_init__()

    return initialize
