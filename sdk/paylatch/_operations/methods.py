"""Makes a blocking method and an asyncio method from one definition.

An operation is a flow: it says what to ask, and does no I/O. A client's class gets an ordinary
function for each, so that `help`, `inspect` and mocks see what they expect.
"""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, get_args, overload

from paylatch._operations.requests import Pages
from paylatch_common.flow import Flow

P = ParamSpec("P")
T = TypeVar("T")


class Blocking:
    def __init_subclass__(cls) -> None:
        for name, defined in _operations_of(cls):
            setattr(cls, name, defined.blocking())

    def _run(self, flow: Flow[T]) -> T:
        raise NotImplementedError

    def _items(self, pages: Pages[T]) -> Iterator[T]:
        cursor = None
        while True:
            items, cursor = self._run(pages.after(cursor))
            yield from items
            if not cursor:
                return


class Awaiting:
    def __init_subclass__(cls) -> None:
        for name, defined in _operations_of(cls):
            setattr(cls, name, defined.awaiting())

    async def _run(self, flow: Flow[T]) -> T:
        raise NotImplementedError

    async def _items(self, pages: Pages[T]) -> AsyncIterator[T]:
        cursor = None
        while True:
            items, cursor = await self._run(pages.after(cursor))
            for item in items:
                yield item
            if not cursor:
                return


class operation(Generic[P, T]):
    """Marks a flow. `Client` returns its result, and `AsyncClient` is awaited for it."""

    def __init__(self, flow: Callable[Concatenate[Any, P], Flow[T]]) -> None:
        self._flow: Callable[..., Flow[T]] = flow

    def blocking(self) -> Callable[..., T]:
        def method(client: Blocking, /, *args: Any, **kwargs: Any) -> T:
            return client._run(self._flow(client, *args, **kwargs))

        return _described(method, self._flow)

    def awaiting(self) -> Callable[..., Coroutine[Any, Any, T]]:
        async def method(client: Awaiting, /, *args: Any, **kwargs: Any) -> T:
            return await client._run(self._flow(client, *args, **kwargs))

        return _described(method, self._flow)

    if TYPE_CHECKING:

        @overload
        def __get__(self, client: Blocking, owner: Any) -> Callable[P, T]: ...
        @overload
        def __get__(self, client: Awaiting, owner: Any) -> Callable[P, Coroutine[Any, Any, T]]: ...
        @overload
        def __get__(self, client: None, owner: Any) -> Callable[Concatenate[Any, P], Any]: ...
        def __get__(self, client: Any, owner: Any) -> Any: ...


class listing(Generic[P, T]):
    """Marks a list. Each client iterates over it, and fetches a page when it is reached."""

    def __init__(self, pages: Callable[Concatenate[Any, P], Pages[T]]) -> None:
        self._pages: Callable[..., Pages[T]] = pages

    def blocking(self) -> Callable[..., Any]:
        return self._method(Iterator)

    def awaiting(self) -> Callable[..., Any]:
        return self._method(AsyncIterator)

    def _method(self, iterator: type) -> Callable[..., Any]:
        def method(client: Blocking | Awaiting, /, *args: Any, **kwargs: Any) -> object:
            return client._items(self._pages(client, *args, **kwargs))

        return _described(method, self._pages, iterator)

    if TYPE_CHECKING:

        @overload
        def __get__(self, client: Blocking, owner: Any) -> Callable[P, Iterator[T]]: ...
        @overload
        def __get__(self, client: Awaiting, owner: Any) -> Callable[P, AsyncIterator[T]]: ...
        @overload
        def __get__(self, client: None, owner: Any) -> Callable[Concatenate[Any, P], Any]: ...
        def __get__(self, client: Any, owner: Any) -> Any: ...


def _operations_of(client: type) -> list[tuple[str, Any]]:
    return inspect.getmembers(client, lambda member: isinstance(member, operation | listing))


def _described(
    method: Callable[..., T], definition: Callable[..., Any], iterator: type | None = None
) -> Callable[..., T]:
    """With the definition's name, text and arguments, and the type that its caller gets."""
    signature = inspect.signature(definition)
    result = get_args(signature.return_annotation)[-1]
    returns = GenericAlias(iterator, result) if iterator else result
    functools.update_wrapper(method, definition)
    method.__annotations__ = definition.__annotations__ | {"return": returns}
    vars(method)["__signature__"] = signature.replace(return_annotation=returns)
    return method
