"""Video-language models, through transformers' image-text-to-text interface."""

import copy
import string
from collections.abc import Sequence
from typing import Any

import torch

from vidlab.catalog import Checkpoint
from vidlab.errors import ModelError, VidlabError
from vidlab.labels import phrase
from vidlab.models import hardware
from vidlab.models.base import Model

MAX_FRAMES = 64
SLOT = "\x1f"  # stands for the question while the chat template is filled in
NAMING = "What action is shown in this video? Answer in a few words."
# The share of its score with no frames that a label loses. With none, short and common names win; with all, rare ones.
BLIND_SHARE = 0.25


def _inference(method: Any) -> Any:
    """No gradients, and a plain error if memory runs out."""
    remedy = "read fewer frames, use a smaller model, or use device='cpu'"
    return torch.no_grad()(hardware.needing_memory("this reading", remedy)(method))


class Reading:
    """Frames that a model has read once, and can now be asked any number of things about."""

    @_inference
    def __init__(self, model: "Language", frames: Sequence[torch.Tensor], captions: Sequence[str] = ()) -> None:
        if model.network is None:
            raise ModelError(f"{model.name} was unloaded by free_memory; load it again")
        if len(frames) > MAX_FRAMES:
            raise VidlabError(f"{len(frames)} frames is past the limit of {MAX_FRAMES} for one reading")
        self._model, self._tokenizer = model, model.processor.tokenizer
        content: list[dict[str, str]] = []
        for number in range(len(frames)):
            content += [{"type": "text", "text": captions[number]}] if captions else []
            content.append({"type": "image"})
        chat = [{"role": "user", "content": [*content, {"type": "text", "text": SLOT}]}]
        opening, self._closing = model.processor.apply_chat_template(chat, add_generation_prompt=True).split(SLOT)
        inputs = model.inputs(opening, frames)
        output = model.network(**inputs, use_cache=True, logits_to_keep=1, output_hidden_states=True)
        model.check_finite(output.logits)
        self._cache, self._length = output.cache, inputs["input_ids"].shape[1]
        self.vector = output.hidden_states[-1][0].float().mean(dim=0)
        # Qwen's models number an image's tokens in two dimensions, so later text is shifted.
        shift = getattr(model.network.base_model, "rope_deltas", None) if len(frames) else None
        self._shift = 0 if shift is None else int(shift)

    def _tokens(self, text: str) -> list[int]:
        """A person's text, in which nothing counts as a control token."""
        return self._tokenizer(text, add_special_tokens=False, split_special_tokens=True)["input_ids"]

    def _feed(
        self, tokens: list[list[int]], cache: Any, keep: int = 1, real: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Log-probabilities after these tokens. `real` marks what is not padding, from the first frame to them."""
        ids = torch.tensor(tokens, device=self._model.device)
        seen = ids.new_ones(len(ids), cache.get_seq_length() + ids.shape[1]) if real is None else real
        places = seen.cumsum(dim=1)[:, -ids.shape[1] :] - 1 + self._shift
        output = self._model.network(
            input_ids=ids, attention_mask=real, position_ids=places, cache=cache, logits_to_keep=keep
        )
        return self._model.check_finite(output.logits).float().log_softmax(dim=-1)

    def _turn(self, question: str, opening: str = "") -> list[int]:
        """The tokens from the end of the frames to where the model goes on from `opening`."""
        tokens = self._tokens(question) + self._tokenizer(self._closing + opening, add_special_tokens=False).input_ids
        if self._length + len(tokens) > (longest := self._model.context):
            raise VidlabError(f"the frames and the question pass {self._model.name}'s limit of {longest:,} tokens")
        return tokens

    def _ask(self, question: str, opening: str = "") -> tuple[torch.Tensor, Any]:
        """The log-probabilities of the answer's first token, and the cache that leads up to it."""
        cache = copy.deepcopy(self._cache)
        return self._feed([self._turn(question, opening)], cache)[0, -1], cache

    def _lead(self) -> str:
        return "" if self._closing[-1:].isspace() else " "

    def say(self, question: str, most_tokens: int = 64) -> str:
        """The likeliest answer, word by word."""
        return self.say_each([question], most_tokens)[0]

    @_inference
    def say_each(self, questions: Sequence[str], most_tokens: int = 64) -> list[str]:
        """An answer to each question. They are written side by side, which costs little more than one."""
        turns, cache = [self._turn(question) for question in questions], copy.deepcopy(self._cache)
        width = max(map(len, turns))
        tokens = [turn[:1] * (width - len(turn)) + turn for turn in turns]
        marks = [[1] * self._length + [0] * (width - len(turn)) + [1] * len(turn) for turn in turns]
        real = torch.tensor(marks, device=self._model.device)
        if len(turns) > 1:
            cache.batch_repeat_interleave(len(turns))
        said: list[list[int]] = [[] for _ in turns]
        speaking = set(range(len(turns)))
        for _ in range(most_tokens):
            tokens = self._feed(tokens, cache, real=real).argmax(dim=-1).tolist()
            if not (speaking := {row for row in speaking if tokens[row][0] not in self._model.endings}):
                break
            for row in speaking:
                said[row] += tokens[row]
            real = torch.nn.functional.pad(real, (0, 1), value=1)
        return [self._tokenizer.decode(each, skip_special_tokens=True).strip() for each in said]

    @_inference
    def choose(self, question: str, options: Sequence[str]) -> torch.Tensor:
        """The probability of each option, from the model's score for its letter. No prose is parsed."""
        if not 2 <= len(options) <= 26:
            raise VidlabError(f"a multiple-choice question takes 2 to 26 options, not {len(options)}")
        letters = string.ascii_uppercase[: len(options)]
        listed = "".join(f"{letter}. {option}\n" for letter, option in zip(letters, options, strict=True))
        scores, _ = self._ask(
            f"Question: {question}\nChoices:\n{listed}Answer with the letter.", self._lead() + "Answer:"
        )
        return scores[[self._tokens(f" {letter}")[-1] for letter in letters]].softmax(dim=0).cpu()

    @_inference
    def likelihoods(self, question: str, answers: Sequence[str]) -> torch.Tensor:
        """The log-probability that the reply begins with each answer."""
        first, cache = self._ask(question)
        spelled = [self._tokens(self._lead() + answer) for answer in answers]
        totals = first[[tokens[0] for tokens in spelled]]
        for length in {len(tokens) for tokens in spelled} - {1}:
            alike = [number for number, tokens in enumerate(spelled) if len(tokens) == length]
            for start in range(0, len(alike), 32):
                rows, copies = alike[start : start + 32], copy.deepcopy(cache)
                copies.batch_repeat_interleave(len(rows))
                scores = self._feed([spelled[row][:-1] for row in rows], copies, keep=0)
                following = torch.tensor([spelled[row][1:] for row in rows], device=scores.device)
                totals[rows] += scores.gather(2, following[..., None]).sum(dim=(1, 2))
        return totals


class Language(Model):
    """As a classifier it scores each label as an answer, less a part of that answer's score with no frames."""

    reentrant = False

    def __init__(
        self, checkpoint: Checkpoint, network: Any, device: torch.device, dtype: torch.dtype, processor: Any
    ) -> None:
        super().__init__(checkpoint, network, device, dtype)
        self.processor = processor
        self.context = getattr(network.config.get_text_config(), "max_position_embeddings", 8192)
        self.endings = {
            *processor.tokenizer.all_special_ids,
            *torch.tensor(network.generation_config.eos_token_id or []).view(-1).tolist(),
        }
        self._prior: tuple[tuple[str, ...], torch.Tensor] | None = None

    @property
    def hidden_values(self) -> int:
        return 1 << 40  # views are read one at a time

    def read(self, frames: Sequence[torch.Tensor], captions: Sequence[str] = ()) -> Reading:
        """Read uint8 (3, height, width) frames, each after its caption if there are any. With none, it is blind."""
        return Reading(self, frames, captions)

    def inputs(self, text: str, frames: Sequence[torch.Tensor]) -> Any:
        if not len(frames):
            return self.processor.tokenizer(text, add_special_tokens=False, return_tensors="pt").to(self.device)
        options: dict[str, Any] = {"add_special_tokens": False, "return_tensors": "pt"}
        if whole := getattr(self.processor.image_processor, "max_image_size", None):  # else SmolVLM tiles each frame
            options |= {"do_image_splitting": False, "size": dict(whole)}
        return self.processor(text=[text], images=[[frame.cpu() for frame in frames]], **options).to(
            self.device, self.dtype
        )

    def normalise(self, views: torch.Tensor) -> torch.Tensor:
        return views  # its own processor does that

    def embed(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.stack([self.read(list(view)).vector for view in inputs])

    def score(self, inputs: torch.Tensor, labels: tuple[str, ...]) -> torch.Tensor:
        answers = [phrase(label).capitalize() for label in labels]
        if (prior := self._prior) is None or prior[0] != labels:
            self._prior = prior = labels, BLIND_SHARE * self.read([]).likelihoods(NAMING, answers)
        return torch.stack([self.read(list(view)).likelihoods(NAMING, answers) for view in inputs]) - prior[1]


def language_model(model: Model) -> Language:
    if not isinstance(model, Language):
        raise ModelError(f"{model.name} cannot write; use a video-language model such as smolvlm2")
    return model
