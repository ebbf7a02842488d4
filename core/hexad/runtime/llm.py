"""A language model behind the OpenAI protocol, if the operator has configured one."""

from collections.abc import Sequence
from typing import Any, Self

from hexad.cancellation import ThreadPool, checkpoint, external_wait
from hexad.errors import BadInput, Overloaded, TimedOut, Unavailable, needs
from hexad.settings import Settings, settings

RETRIES = 3  # after a time-out, a 429 or a 5xx; the client backs off, and obeys Retry-After
REASONING_TOKENS = 8192  # beyond an answer's own, for a second try; they count against the limit
WHERE = "the model at HEXAD_LLM_URL"


class Endpoint:
    """A client of the chat model that the HEXAD_LLM_* settings name.

    Messages name the setting, never its value or the server's words, which may hold a key.
    """

    def __init__(self, config: Settings) -> None:
        if not str(config.llm_url).startswith(("http://", "https://")) or not config.llm_model:
            raise BadInput(
                "set HEXAD_LLM_URL to an address such as http://localhost:11434/v1, "
                "and HEXAD_LLM_MODEL to the name of a model there"
            )
        with needs("llm"):
            import openai
        self.model, self._config = config.llm_model, config
        self._refused: set[str] = set()  # parameters that this server does not take
        self._reasons = False  # whether an answer has shown that the model needs REASONING_TOKENS
        key = config.llm_key.get_secret_value() or "none"
        # Left to itself, the client would send this host the user's OPENAI_* credentials.
        self._client = openai.OpenAI(
            base_url=config.llm_url,
            api_key=key,
            default_headers={
                "Authorization": f"Bearer {key}",
                "OpenAI-Organization": openai.omit,  # type: ignore[dict-item]
                "OpenAI-Project": openai.omit,  # type: ignore[dict-item]
            },
            timeout=config.llm_seconds,
            max_retries=RETRIES,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )

    @classmethod
    def configured(cls) -> Self | None:
        """The operator's endpoint, or None if HEXAD_LLM_URL is not set."""
        config = settings()
        return cls(config) if config.llm_url else None

    def answers(self, prompts: Sequence[str], most_tokens: int) -> list[str]:
        """`answer` for each prompt, in order, HEXAD_LLM_REQUESTS at a time."""
        with ThreadPool(self._config.llm_requests) as threads:
            # If one fails, `map` cancels those that have not begun.
            return list(threads.map(lambda prompt: self.answer(prompt, most_tokens), prompts))

    def answer(self, prompt: str, most_tokens: int) -> str:
        """The model's whole answer to a prompt, for which `most_tokens` should be enough.

        One that is cut off is asked for again with room to reason, and then raises Unavailable.
        """
        roomy = most_tokens + REASONING_TOKENS
        for limit in [roomy] if self._reasons else [most_tokens, roomy]:
            text, ending = self._completion(prompt, limit)
            if ending != "length":
                break
            self._reasons |= not text
        if ending == "length":
            hint = "turn its reasoning down, or give it a longer context"
            raise Unavailable(f"{WHERE} was cut off by its limit on length; {hint}")
        if ending == "content_filter":
            raise Unavailable(f"{WHERE} was cut off by its server's content filter")
        if not text:
            hint = "if it is a reasoning model, turn its reasoning off"
            raise Unavailable(f"{WHERE} gave an empty answer; {hint}")
        return text

    def _completion(self, prompt: str, limit: int) -> tuple[str, str | None]:
        """The text and its `finish_reason`."""
        import openai

        try:
            choice = self._request(prompt, limit).choices[0]
            # Some servers pass a reasoning model's thoughts on with its answer.
            text = str.rpartition(choice.message.content or "", "</think>")[2].strip()
            return "" if text.startswith("<think>") else text, choice.finish_reason
        except openai.APITimeoutError:
            seconds = self._config.llm_seconds
            raise TimedOut(f"{WHERE} took over {seconds:g} s; raise HEXAD_LLM_SECONDS") from None
        except openai.APIConnectionError:
            raise Unavailable(f"{WHERE} cannot be reached; is its server running?") from None
        except openai.RateLimitError:
            raise Overloaded(f"{WHERE} keeps answering 429; lower HEXAD_LLM_REQUESTS") from None
        except openai.APIStatusError as error:
            hint = _hint(error.status_code)
            raise Unavailable(f"{WHERE} answered {error.status_code}; {hint}") from None
        except (openai.APIError, AttributeError, LookupError, TypeError, ValueError):
            hint = "the address usually ends in /v1"
            raise Unavailable(f"{WHERE} did not answer with a chat completion; {hint}") from None

    def _request(self, prompt: str, limit: int) -> Any:
        """Reasoning models refuse `max_tokens` and a temperature, and older servers refuse
        `max_completion_tokens`. A parameter that a refusal names is not sent again."""
        import openai

        while True:
            is_old = "max_completion_tokens" in self._refused
            given: dict[str, Any] = {"max_tokens" if is_old else "max_completion_tokens": limit}
            given |= {} if "temperature" in self._refused else {"temperature": 0}
            checkpoint()
            try:
                with external_wait():
                    return self._client.chat.completions.create(
                        model=self.model, messages=[{"role": "user", "content": prompt}], **given
                    )
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                named = {name for name in given if name in error.response.text} - {"max_tokens"}
                if not named:
                    raise
                self._refused |= named


def _hint(status: int) -> str:
    if status in (401, 403):
        return "check HEXAD_LLM_KEY"
    if status == 404:
        return "check HEXAD_LLM_MODEL, and that the address ends in /v1"
    if status in (400, 413, 422):
        return "it refused the request: check HEXAD_LLM_MODEL, and that its context is long enough"
    return "see that server's log"
