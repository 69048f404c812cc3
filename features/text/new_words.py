"""Working out what a token means, the first time that it is seen."""

from features.compile import compiled
from features.text.alphabet import (
    CAPITAL,
    MASK,
    Shape,
    copy,
    count_ascii,
    fold,
    latinise,
    squeeze,
    undo_leet,
)
from features.text.disguises import (
    NONE,
    find_disguised,
    find_misspelled,
    holds_target,
    piece_traits,
    split_joined,
)
from features.text.hashing import SEED, Chars, hash_chars, mix
from features.text.lexicon import (
    AMBIGUOUS,
    ANONYMOUS,
    BAD,
    CLASS,
    COMMON,
    ENGLISH,
    FOREIGN,
    KNOWN,
    LONGEST_DISGUISE,
    NUMBER_CLASS,
    TARGET,
    is_foreign_class,
    look_up,
    target,
)
from features.text.scripts import cyrillise, gram_shortening, stem_traits, with_accents
from features.text.vocabulary import INITIAL, LINKED, NO_WORD, SHOUTED, Vocabulary, add_word


@compiled
def learn_linked(vocabulary: Vocabulary, token: Chars) -> None:
    shape = fold(vocabulary.alphabet, token, False, vocabulary.folded)
    is_identifier = shape.switches > 1 or not shape.letters
    word = vocabulary.words[vocabulary.used.slots]
    add_word(vocabulary, vocabulary.folded[: shape.length], NO_WORD if is_identifier else LINKED)
    word.word = mix(word.form, LINKED)


@compiled
def learn(vocabulary: Vocabulary, token: Chars, with_signs: bool) -> None:
    """Fill the next slot, and for a joined word the slots after it."""
    slot = vocabulary.used.slots
    shape = fold(vocabulary.alphabet, token, with_signs, vocabulary.folded)
    spelling = vocabulary.folded[: shape.length]
    traits = look_up(vocabulary.dictionary.entries, spelling)
    # Digits with a unit or a series letter ("45s", "A55") are as much a number as "455" is.
    if shape.digits >= max(shape.letters, 1) and shape.switches < 2 and not shape.signs:
        add_word(vocabulary, spelling, ANONYMOUS | NUMBER_CLASS)
    elif (
        vocabulary.tokeniser.multilingual and shape.alien and _add_foreign(vocabulary, token, shape)
    ):
        vocabulary.words[slot].shortening = gram_shortening(spelling[0])
    elif vocabulary.disguises and shape.letters:
        _learn_disguised(vocabulary, token, shape, traits)
    else:
        _add_as_written(vocabulary, spelling, shape, traits)
    word = vocabulary.words[slot]
    word.more = vocabulary.used.slots - slot - 1
    word.letters = shape.letters
    word.capitals = min(shape.capitals, 0xFFFF)
    if shape.capitals == shape.letters > 1:
        word.traits |= SHOUTED
    if shape.letters + shape.digits == 1 and not shape.signs:
        word.traits |= INITIAL


@compiled
def _add_foreign(vocabulary: Vocabulary, token: Chars, shape: Shape) -> bool:
    """Add a word with letters beyond ASCII, unless it may be a Latin word in disguise."""
    entries, spelling, other = (
        vocabulary.dictionary.entries,
        vocabulary.folded[: shape.length],
        vocabulary.plain,
    )
    if count_ascii(spelling) == len(spelling):
        # Accents tell some words from rude ones, as Turkish "sık" from "sik".
        accented = other[: with_accents(vocabulary.alphabet, token, other)]
        traits = 0 if shape.signs else look_up(entries, accented)
        if is_listed := traits & KNOWN != 0 and len(accented) > len(spelling):
            add_word(vocabulary, accented, traits)
        return is_listed
    if vocabulary.disguises:
        latin = other[: latinise(vocabulary.alphabet, token, other)]
        undo_leet(latin)
        traits = look_up(entries, latin[: squeeze(latin, 2, latin)])
        is_mixed = count_ascii(spelling) > 0
        if len(latin) and (
            2 * count_ascii(spelling) > len(spelling)
            or (traits & (KNOWN if is_mixed else BAD) and not traits & FOREIGN)
        ):
            return False
        spelling = other[: squeeze(spelling, 1, other)]
        cyrillise(spelling)
    traits = look_up(entries, spelling)
    if not traits & KNOWN:
        if shape.signs:
            return False
        traits = stem_traits(vocabulary.dictionary, spelling)
    add_word(vocabulary, spelling, traits | FOREIGN)
    return True


@compiled
def _add_as_written(vocabulary: Vocabulary, spelling: Chars, shape: Shape, traits: int) -> None:
    if traits & KNOWN:
        add_word(vocabulary, spelling, traits)
    elif shape.signs:
        add_word(vocabulary, spelling[:0], traits | NO_WORD)
    else:
        add_word(vocabulary, spelling, traits | (FOREIGN if shape.alien else 0))


@compiled
def _learn_disguised(vocabulary: Vocabulary, token: Chars, shape: Shape, traits: int) -> None:
    spelling = vocabulary.folded[: shape.length]
    plain = vocabulary.plain
    latin = count_ascii(spelling)
    if latin == len(spelling):
        plain = plain[: copy(spelling, plain)]
    else:
        plain = plain[: latinise(vocabulary.alphabet, token, plain)]
    undo_leet(plain)
    plain = plain[: squeeze(plain, 2, plain)]
    stretched = len(plain) < len(spelling)
    # A word with accents, or wholly in another script, may be an honest one of another language.
    honest = shape.alien and (latin == 0 or latin == len(spelling))
    doubt = AMBIGUOUS if honest and not is_foreign_class(traits) else 0

    if not plain.size or (traits & KNOWN and not stretched) or traits & CLASS:
        _add_as_written(vocabulary, spelling, shape, traits | (doubt if traits & BAD else 0))
    elif latin == 0:
        lookalike = look_up(vocabulary.dictionary.entries, plain)
        if lookalike & BAD:
            add_word(vocabulary, plain, lookalike & ~ENGLISH | AMBIGUOUS)
        else:
            _add_as_written(vocabulary, spelling, shape, traits)
    else:
        odd = stretched or shape.digits + shape.signs > 0 or latin < len(spelling)
        titled = shape.capitals == 1 and vocabulary.alphabet.kinds[token[0]] & CAPITAL != 0
        slot = vocabulary.used.slots
        if _add_unmasked(vocabulary, plain, odd, titled and not odd, shape.signs > 0):
            if not odd:
                vocabulary.words[slot].form = hash_chars(SEED, plain)
        else:
            _add_as_written(vocabulary, plain if not shape.signs else spelling, shape, traits)


@compiled
def _add_unmasked(
    vocabulary: Vocabulary, plain: Chars, odd: bool, name: bool, signed: bool
) -> bool:
    """Add what an unknown word stands for, if anything. An `odd` one is surely no foreign word."""
    dictionary = vocabulary.dictionary
    if len(plain) > LONGEST_DISGUISE or plain[0] == MASK:
        return False
    traits = look_up(dictionary.entries, plain)
    if traits & CLASS or traits & COMMON:
        add_word(vocabulary, plain, traits)
        return True
    number = NONE if name else find_disguised(dictionary, plain, False)
    if number == NONE and odd and not traits & KNOWN:
        number = find_disguised(dictionary, plain, True)
    if number != NONE:
        _add_target(vocabulary, number, odd)
        return True
    if traits & KNOWN:
        add_word(vocabulary, plain, traits)
        return True
    if signed:  # more likely words with punctuation between them
        return False
    if holds_target(dictionary, plain) and split_joined(dictionary, plain, name, vocabulary.split):
        _add_pieces(vocabulary, plain, odd)
        return True
    number = NONE if name else find_misspelled(dictionary, plain)
    if number != NONE:
        _add_target(vocabulary, number, odd)
    return number != NONE


@compiled
def _guessed(traits: int, sure: bool) -> int:
    """A guess is no evidence of English, and gives way in a foreign text."""
    return traits if sure else traits & ~ENGLISH | (AMBIGUOUS if traits & BAD else 0)


@compiled
def _add_target(vocabulary: Vocabulary, number: int, sure: bool) -> None:
    wanted = target(vocabulary.dictionary, number)
    add_word(vocabulary, wanted, _guessed(look_up(vocabulary.dictionary.entries, wanted), sure))


@compiled
def _add_pieces(vocabulary: Vocabulary, joined: Chars, sure: bool) -> None:
    ends, start = vocabulary.split.ends, 0
    while start < len(joined):
        piece = joined[start : ends[start]]
        traits = piece_traits(vocabulary.dictionary, hash_chars(SEED, piece))
        if traits & (TARGET | COMMON) or len(piece) > 3:  # the rest is padding
            add_word(vocabulary, piece, _guessed(traits, sure))
        start = ends[start]
