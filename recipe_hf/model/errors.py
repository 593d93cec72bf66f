import errno
from collections.abc import Iterator
from contextlib import contextmanager

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
HOW_TO_LOG_IN = "Run `hf auth login`, or set HF_TOKEN"


class RecipeError(ValueError):
    """A fault that the user can mend. Commands print its message without a traceback."""


class HubError(RecipeError, OSError):
    """The Hub did not serve something. transformers' users catch that as an `OSError`."""


def root_causes(error: BaseException | None) -> list[BaseException]:
    """`error` and all that led to it, the earliest first."""
    return [*root_causes(error.__cause__ or error.__context__), error] if error else []


def hub_fault(name: object, error: BaseException, kind: str = "model") -> str | None:
    """Why the Hub did not serve `name`, or None if `error` is about something else. Libraries wrap these errors."""
    from httpx2 import TransportError
    from huggingface_hub import constants, errors, is_offline_mode

    causes = root_causes(error)
    for cause in causes:
        if isinstance(cause, TransportError):
            return f"{name} is not on this machine, and the Hub cannot be reached: {str(cause) or 'no answer'}."
        if isinstance(cause, OSError) and cause.errno in NO_ROOM:
            return f"{name} cannot be downloaded to {cause.filename or constants.HF_HUB_CACHE}: {cause.strerror}."
        if isinstance(cause, errors.GatedRepoError):
            return f"{name} is gated. Ask for access on its page on the Hub. {HOW_TO_LOG_IN}, as the user who has it."
        if isinstance(cause, errors.RevisionNotFoundError):
            return f"{name} has no such revision on the Hub. Give one of its branches, tags or commits."
        if isinstance(cause, errors.HfHubHTTPError) and not isinstance(cause, errors.EntryNotFoundError):
            status, has_token = cause.response.status_code, "authorization" in cause.response.request.headers
            if status == 401 and not has_token:  # the Hub tells strangers no more
                return (
                    f"{name} is not on this machine, and the Hub asks for a login (401): the {kind} is private, "
                    f"or the name is wrong. {HOW_TO_LOG_IN}."
                )
            if status in (401, 403):
                return f"The Hub refuses access to {name} ({status}). {HOW_TO_LOG_IN}, with a token that may read it."
            if status == 404:
                return (
                    f"{name} is not on this machine, and the Hub shows you no {kind} of that name (404). "
                    f"Is it private? {HOW_TO_LOG_IN}, with a token that may read it."
                )
            return f"The Hub answered {status} {cause.response.reason_phrase} for {name}. Try again later."
    uncached = errors.OfflineModeIsEnabled | errors.LocalEntryNotFoundError | errors.RevisionResolutionError
    if is_offline_mode() and any(isinstance(cause, uncached) for cause in causes):
        return f"{name} is not on this machine, and HF_HUB_OFFLINE forbids a download."
    return None


@contextmanager
def explaining_hub_errors(name: object, kind: str = "model") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the Hub, its HTTP client and transformers share no base class
        if not isinstance(error, HubError) and (fault := hub_fault(name, error, kind)):
            raise HubError(fault) from error
        raise
