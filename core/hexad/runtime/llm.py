"""A language model behind the OpenAI protocol, if the operator has configured one."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from hexad.errors import BadInput, Overloaded, TimedOut, Unavailable, needs
from hexad.settings import Settings, settings

RETRIES = 3  # after a time-out, a 429 or a 5xx; the client backs off, and obeys Retry-After


class Endpoint:
    """Messages name the setting, never its value or the server's words, which may hold a key."""

    def __init__(self, config: Settings) -> None:
        if not str(config.llm_url).startswith(("http://", "https://")) or not config.llm_model:
            raise BadInput(
                "set HEXAD_LLM_URL to an address such as http://localhost:11434/v1, "
                "and HEXAD_LLM_MODEL to the name of a model there"
            )
        with needs("llm"):
            import openai
        self.model, self._config = config.llm_model, config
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
        config = settings()
        return cls(config) if config.llm_url else None

    def answers(self, prompts: Sequence[str], most_tokens: int) -> list[str]:
        with ThreadPoolExecutor(self._config.llm_requests) as threads:
            # If one fails, `map` cancels those that have not begun.
            return list(threads.map(lambda prompt: self.answer(prompt, most_tokens), prompts))

    def answer(self, prompt: str, most_tokens: int) -> str:
        import openai

        where = "the model at HEXAD_LLM_URL"
        try:
            reply = self._client.chat.completions.create(
                model=self.model,
                messages=[{"role": "user", "content": prompt}],
                max_tokens=most_tokens,
                temperature=0,
            )
            # Some servers pass a reasoning model's thoughts on with its answer.
            text = str.rpartition(reply.choices[0].message.content or "", "</think>")[2].strip()
        except openai.APITimeoutError:
            seconds = self._config.llm_seconds
            raise TimedOut(f"{where} took over {seconds:g} s; raise HEXAD_LLM_SECONDS") from None
        except openai.APIConnectionError:
            raise Unavailable(f"{where} cannot be reached; is its server running?") from None
        except openai.RateLimitError:
            raise Overloaded(f"{where} keeps answering 429; lower HEXAD_LLM_REQUESTS") from None
        except openai.APIStatusError as error:
            hint = "check HEXAD_LLM_KEY, HEXAD_LLM_MODEL and the server's log"
            raise Unavailable(f"{where} answered {error.status_code}; {hint}") from None
        except (openai.APIError, AttributeError, LookupError, TypeError, ValueError):
            hint = "the address usually ends in /v1"
            raise Unavailable(f"{where} did not answer with a chat completion; {hint}") from None
        if not text or text.startswith("<think>"):
            hint = "if it is a reasoning model, turn its reasoning off"
            raise Unavailable(f"{where} gave an empty answer; {hint}")
        return text
