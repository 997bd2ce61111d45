"""The request that a webhook receives, written as the route that would take it."""

import functools
import operator
import re
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Response
from pydantic import BaseModel, Field, RootModel, create_model

from paylatch_services.notify.kinds import KINDS, Heading


def _notice_of(kind: str) -> type[BaseModel]:
    only_this: Any = Literal[kind]
    return create_model(
        re.sub(r"[._]", "", kind.title()) + "Notice",
        __base__=Heading,
        __doc__=f"Sent under the subject `{KINDS[kind].subject}`.",
        type=(only_this, ...),
        data=(KINDS[kind].data, ...),
    )


def receiver() -> APIRouter:
    """Made on demand, because a gateway should not build these classes in order to start."""
    any_kind: Any = functools.reduce(operator.or_, map(_notice_of, KINDS))

    class Notice(RootModel[Any]):
        """Later releases may add kinds and fields, so ignore those that you do not know."""

        root: any_kind = Field(discriminator="type")

    router = APIRouter(tags=["webhooks"])

    @router.post(
        "notice",
        operation_id="receive_notice",
        response_class=Response,
        response_description="Taken. Any 2xx within 10 seconds counts.",
        responses={"default": {"description": "It is sent again, for up to 72 hours."}},
    )
    def receive_notice(
        body: Notice,
        webhook_id: Annotated[str, Header(description="The notice's `id`.")],
        webhook_timestamp: Annotated[
            str, Header(pattern="^[0-9]+$", description="This attempt's time, in Unix seconds.")
        ],
        webhook_signature: Annotated[
            str, Header(pattern="^v1,", description="Check it with a Standard Webhooks library.")
        ],
    ) -> None:
        """A notice may come twice, late or out of order. Skip an `id` that you have seen."""

    return router
