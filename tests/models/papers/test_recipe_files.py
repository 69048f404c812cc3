import re
from pathlib import Path

import msgspec
import pytest

from features.errors import FlaglineError
from models.papers.presets import built_in, load_recipe, parse_changes
from models.papers.recipe import PaperRecipe
from models.papers.study.method import Study
from models.training.word_lists import read_word_list
from tests.fixtures.recipes import method


@pytest.fixture
def saved(tmp_path):
    def save(content, name="ours.toml"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def test_the_default_recipe_needs_nothing_but_the_kernel():
    assert load_recipe(None) == load_recipe("default") == PaperRecipe()
    assert PaperRecipe().kernel_only


def test_the_paper_recipe_is_the_published_system():
    recipe = load_recipe("paper")
    assert (recipe.weighting, recipe.tokenizer, recipe.stemmer) == ("counts", "nltk", "lancaster")
    assert (recipe.char_ngrams, recipe.word_ngrams, recipe.solver) == ((4, 5), 1, "sgd")
    assert recipe.punctuation and recipe.capitals and recipe.bad_word_ratio and recipe.keep < 1
    assert not (recipe.classes or recipe.disguises or recipe.logarithm)


@pytest.mark.parametrize("name", built_in())
def test_every_built_in_recipe_loads(name):
    assert method(name).recipe.name == name


def test_a_file_from_notepad_builds_on_its_base_and_finds_its_word_list(saved):
    saved("twit\n", "rude.txt")
    path = saved('\ufeffbase = "paper"\r\nkeep = 1\r\nbad_words = "rude.txt"\r\n')
    expected = msgspec.structs.replace(
        load_recipe("paper"), name="ours", keep=1.0, bad_words=("twit",)
    )
    assert load_recipe(str(path)) == expected
    assert load_recipe(str(path), saved("oaf", "other.txt")).bad_words == ("oaf",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("lemma = true", "no option 'lemma'; did you mean lemmas?"),
        ("[memory]", "no option 'memory'"),
        ('stemmer = "porter"', 'stemmer must be one of "none", "lancaster"'),
        ("bits = 40", "bits: expected int <= 22"),
        ('lemmas = "yes"', "lemmas: expected bool, got str"),
        ("keep = 0.5", 'keep needs weighting = "counts"'),
        ("base = [1]", "base must be one of default, unigrams, paper"),
        ("\n\nweighting = counts", "not valid TOML: Invalid value (at line 3"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 2_000_000, "larger than 1 MiB"),
        ("lemmas = true".encode("utf-16"), "not UTF-8"),
        ('[study]\nlearner = "svm"', "They run in `flagline compare`"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_recipe_is_refused_with_its_name_and_the_cause(saved, content, message):
    with pytest.raises(FlaglineError, match=re.escape(message)) as error:
        load_recipe(str(saved(content)))
    assert "ours" in str(error.value)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(FlaglineError, match=r"no recipe named 'papr'.*paper"):
        load_recipe("papr")
    with pytest.raises(FlaglineError, match=r"cannot read the recipe absent\.toml"):
        load_recipe("absent.toml")


def test_changes_are_toml_with_optional_quotes():
    assert parse_changes("weighting=tf-idf, char_ngrams = [3, 4] study.tags=true") == {
        "weighting": "tf-idf",
        "char_ngrams": [3, 4],
        "study.tags": True,
    }
    with pytest.raises(FlaglineError, match="KEY=VALUE"):
        parse_changes("lemmas")


@pytest.mark.parametrize(
    "content",
    [
        "twit\noaf\nblöd\n",
        "\ufefftwit\r\n\r\n oaf \r\nblöd\r\ntwit",
        "twit\roaf\rblöd",
        "twit, oaf; blöd,",
        '[\n"twit",\n"oaf", "blöd"]',
        "# ours\ntwit  # mild\noaf\nblöd",
        'sep=;\nRude things\nSeverity;Word\nlow;twit\nlow;"oaf"\nhigh;blöd\n;\n',
        "twit\t1\noaf\t2\nblöd\t3",
    ],
)
def test_word_lists_as_people_save_them(saved, content):
    assert read_word_list(saved(content)) == ("twit", "oaf", "blöd")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no words"),
        ("twit oaf fool", "one word on each line"),
        ("blöd".encode("cp1252"), "Save it as UTF-8"),
        ("twit".encode("utf-16-le"), "Save it as UTF-8"),
    ],
)
def test_a_word_list_that_would_be_misread_is_refused(saved, content, message):
    with pytest.raises(FlaglineError, match=message):
        read_word_list(saved(content))


def test_the_manual_lists_every_option_and_recipe():
    manual = (Path(__file__).parents[3] / "docs" / "recipes.md").read_text("utf-8")
    names = {*PaperRecipe.__struct_fields__, *Study.__struct_fields__, *built_in()}
    names -= {"memory", "tokeniser_version"}
    assert {name for name in names if f"`{name}`" not in manual} == set()
