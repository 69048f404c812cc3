"""The base encoder's tokeniser, cut down to the lower-case pieces that comments need."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import wordfreq
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"

_PIECES = 80_000
_SPECIAL = 4  # <s>, <pad>, </s> and <unk> come first
_MAIN_LANGUAGES = "en es pt de fr it ru tr pl nl id ar hi ko"
_OTHER_SHARE = 0.04  # how much the words of any other language count
_WORDS = 60_000  # of each language
_NORMALISERS = [
    {"type": "NFKC"},
    {"type": "Replace", "pattern": {"String": "İ"}, "content": "i"},
    {"type": "Lowercase"},
    {"type": "Replace", "pattern": {"Regex": "[‘’´`]"}, "content": "'"},
    {"type": "Replace", "pattern": {"Regex": r"[\p{Cf}\x{fe0f}\x{0640}]"}, "content": ""},
    {"type": "Replace", "pattern": {"Regex": r"https?://(www\.)?"}, "content": "http "},
]


def pruned_tokenizer(texts: Sequence[str]) -> tuple[str, list[int]]:
    """A tokeniser as JSON, and the base encoder's number for each of its pieces."""
    path = Path(hf_hub_download(BASE, "tokenizer.json", revision=REVISION))
    pieces = json.loads(path.read_bytes())["model"]["vocab"]
    whole = Tokenizer.from_str(_as_json(pieces))
    use = np.zeros(len(pieces))
    for language in wordfreq.available_languages("small"):
        share = 1 if language in _MAIN_LANGUAGES.split() else _OTHER_SHARE
        for word, frequency in list(wordfreq.get_frequency_dict(language).items())[:_WORDS]:
            use[whole.encode(word).ids] += share * frequency
    seen = np.concatenate([np.array(whole.encode(text).ids, int) for text in texts])
    use += np.bincount(seen, minlength=len(use)) * 5 / len(seen)
    for number, (piece, _) in enumerate(pieces):
        if len(piece.lstrip("▁")) <= 1 and piece == piece.lower():  # so that any word can be spelt
            use[number] += 3e-6
    use[:_SPECIAL] = np.inf
    kept = sorted(np.argsort(-use, kind="stable")[:_PIECES].tolist())
    return _as_json([pieces[number] for number in kept]), kept


def _as_json(pieces: list[Any]) -> str:
    spaces = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    return json.dumps(
        {
            "version": "1.0",
            "added_tokens": [],
            "normalizer": {"type": "Sequence", "normalizers": _NORMALISERS},
            "pre_tokenizer": {
                "type": "Sequence",
                "pretokenizers": [{"type": "WhitespaceSplit"}, spaces],
            },
            "model": {"type": "Unigram", "unk_id": 3, "vocab": _unspellable(pieces)},
        },
        ensure_ascii=False,
    )


def _unspellable(pieces: list[Any]) -> list[Any]:
    """Pieces in capitals never match lower-cased text, so nobody can type a special one."""
    return [[piece.upper(), score] for piece, score in pieces[:_SPECIAL]] + pieces[_SPECIAL:]
