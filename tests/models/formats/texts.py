"""Generated texts that reach every rule of the kernel: long, repeated, disguised, in any script."""

import random
import unicodedata
from string import ascii_lowercase

LEET = dict(zip("oieastbgl", "013457891", strict=True))
SIGNS = dict(zip("asiltu", "@$!|+v", strict=True))
LOOK_ALIKES = dict(zip("aeopcxyisht", "аеорсхуіѕһт", strict=True))
IN_LATIN = {other: latin for latin, other in LOOK_ALIKES.items()}
GAPS = [" "] * 40 + [". ", ", ", "! ", "? ", "\n", "  ", " - ", "...", ":", "/", "_", "\xa0", "。"]
SCRIPTS = [
    (0xC0, 0x24F), (0x300, 0x36F), (0x391, 0x3C9), (0x410, 0x44F), (0x5D0, 0x5EA), (0x621, 0x655),
    (0x901, 0x95F), (0x985, 0x9CC), (0xE01, 0xE4E), (0x1100, 0x11C2), (0x1E00, 0x1FFF),
    (0x2000, 0x206F), (0x3041, 0x30FF), (0x3131, 0x3163), (0x4E00, 0x4E40), (0xAC00, 0xD7A3),
    (0xFB00, 0xFB06), (0xFF01, 0xFF5E), (0x1D400, 0x1D7FF), (0x1F600, 0x1F64F), (0x20000, 0x20040),
    (0, 0x7F), (0xE000, 0x10FFFF), (0x7E, 0x81), (0x42E, 0x431), (0x4FE, 0x501), (0x109C, 0x109F),
    (0x10FF, 0x1101), (0x1111, 0x1114), (0xABFF, 0xAC02), (0xD7A1, 0xD7A5), (0x1FFFE, 0x20001),
    (0x5CF, 0x5D1), (0x12F, 0x131),
]  # fmt: skip
FRAMES = """
    http://{0}.example/{1}-{2} HTTPS://{0}.{1}/{2}?q={0}&n=1 www.{0}.{1} {0}.{1}/{2} {0}.org/{1}
    {0}.info/ {0}.e/ {0}@{1}.com {0}.{1}@{2}.de {0}-{1}.io/{2} httpss://{0} http:/{0} ww.{0} @{0}
    @{0}_{1} @{0}{1} @{0}_{1}_{2} @{0}_{1}_99 {0}@{1} #{0}{1} **{0}** *{0}* _{0}_ `{0}` ~~{0}~~
    [{0}](http://{1}.example) <b>{0}</b>{1} <a/href="{0}"> &gt;{0} [quote]{0}[/quote] ||{0}||
    {0}'s {0}’{1} ${0} {0}$ !{0} {0}* {0}:{1} {0}!{1} ({0}) @you_{0} @{0}_you {0}.you/
    @ {0}.{1}.{2}/
    a.org/you-a-b-c-{0} a.org/a-b-c-d-e-f-g-h-i-j-{0}-{1}-{2} http:// httpx://{0} htt://{0} {0}.a.b/
    http://a.example/you-{0}-{1}-{2} http://a.example/{0}-you http://a.example/you-a-b-{0}-{1}
""".split()


class Writer:
    """Writes with a lexicon's words, which come in groups such as bad, common and foreign."""

    def __init__(self, groups, seed):
        self.groups, self.random = groups, random.Random(seed)

    def texts(self, count):
        kinds = [self.sentence] * 6 + [self.foreign, self.repeated, self.piece, self.piece]
        texts = [self.random.choice(kinds)() for _ in range(count)]
        return ["", " ", *texts, self.sentence(3000), self.sentence(20) * 800, "a" * 70_000]

    def word(self, *groups):
        return self.random.choice(self.groups[self.random.choice(groups or list(self.groups))])

    def sentence(self, length=None):
        length = length or self.random.choice([2, 3, 5, 8, 12, 30])
        return "".join(self.piece() + self.random.choice(GAPS) for _ in range(length))

    def foreign(self):
        share = self.random.randrange(1, 6)
        words = [self.word(*["foreign"] * share, "common", "classed", "rare") for _ in range(16)]
        return " ".join(self.disguised(w) if self.random.random() < 0.1 else w for w in words)

    def repeated(self):
        pair = f"{self.word('classed')} {self.word()}"
        between = [self.word("common") for _ in range(self.random.choice([0, 3, *range(58, 68)]))]
        return " ".join([pair, *between, pair, pair])

    def piece(self):
        kinds = [self.word] * 5 + [self.disguised] * 3 + [self.script, self.framed, self.number]
        case = self.random.choice([str] * 8 + [str.upper, str.title])
        return case(self.random.choice(kinds)())

    def script(self):
        first, last = self.random.choice(SCRIPTS)
        if self.random.random() < 0.2:
            jamo = (
                "\u10ff\u1100\u1112\u1113",
                "\u1160\u1161\u1175\u1176",
                "\u11a7\u11a8\u11c2\u11c3",
            )
            return "".join(map(self.random.choice, jamo))
        length = self.random.randint(1, 7)
        word = "".join(chr(self.random.randint(first, last)) for _ in range(length))
        return unicodedata.normalize(self.random.choice(["NFC", "NFC", "NFD"]), word)

    def framed(self):
        long = "x" * self.random.randint(52, 66)
        words = [long if self.random.random() < 0.1 else self.word() for _ in range(3)]
        return self.random.choice(FRAMES).format(*words)

    def number(self):
        return "".join(self.random.choices("0123456789as", k=self.random.randint(1, 5)))

    def disguised(self, word=None):
        choose, word = self.random.choice, word or self.word("bad", "bad", "classed", "common")
        at = self.random.randrange(len(word))
        head, letter, tail = word[:at], word[at], word[at + 1 :]
        table = choose([LEET, SIGNS, LOOK_ALIKES])
        others = "".join(self.word() for _ in range(choose([1, 1, 2, 3, 6])))
        return choose(
            [
                head + table.get(letter, letter) + tail,
                "".join(table.get(letter, letter) for letter in word),
                head + letter * choose([2, 3, 4, *range(33, 40)]) + choose(["", "", "$"]) + tail,
                head + choose(["*", "**", "#", "%", ""]) + tail,
                head + choose(ascii_lowercase) + choose(["", letter]) + tail,
                head + choose("aeiouy") + tail,
                head + tail[:1] + letter + tail[1:],
                "".join(self.random.choices("وبال", k=choose(range(6)))) + word + tail,
                "".join(IN_LATIN.get(c, c) if self.random.random() < 0.7 else c for c in word),
                head
                + choose([" ", "-", ". ", "   ", "\u200b", "\u0301", "\u0336"])
                + letter
                + tail,
                choose([" ", ".", "_", ". ", " -  ", "     "]).join(choose([word, word + others])),
                choose(["{0}{1}", "{1}{0}", "xx{0}xx", "{0}q", "{1}z{0}"]).format(word, others),
            ]
        )
