import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.models.titles import matches, title_of
from inglenook.planner.suggest.entries import entries


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("unsloth/Qwen3.5-4B-GGUF:Q4_K_M", "Qwen3.5 4B (Q4_K_M)"),
        ("lmstudio-community/gpt-oss-20b-GGUF:MXFP4", "gpt-oss 20B (MXFP4)"),
        ("gpt-oss:20b", "gpt-oss 20B"),
        ("llama3.2:3b-instruct-q8_0", "Llama 3.2 3B (Q8_0)"),
        ("mistral:latest", "mistral"),
        ("gemma-4-12b-it-UD-Q4_K_XL", "Gemma 4 12B (UD-Q4_K_XL)"),
        ("mixtral-8x7b-instruct-v0.1.Q4_0", "Mixtral 8x7B V0.1 (Q4_0)"),
        ("Qwen2_5-7B-Instruct-IQ4_XS", "Qwen2.5 7B (IQ4_XS)"),
        ("maker/Big-7B-GGUF:Big-7B-Thinking", "Big 7B Thinking"),
        ("maker/Big-7B-GGUF:Q8_0 (LM Studio)", "Big 7B (Q8_0, LM Studio)"),
        (r"C:\models\Big-7B-Q8_0-00001-of-00002.gguf", "Big 7B (Q8_0)"),
        ("Q4_K_M", "Q4_K_M"),
        ("qwen3:8b @ box.local:11434", "qwen3:8b @ box.local:11434"),
    ],
)
def test_a_model_has_the_same_title_from_any_program(name, title):
    assert title_of(name) == title


def test_a_downloaded_model_keeps_its_cards_title():
    for entry in entries():
        assert title_of(entry.name) == f"{entry.title} ({entry.outline.quant})"


@given(st.text(min_size=1) | st.text("aB1-_:./ ()Q4it", min_size=1))
def test_any_name_has_a_title(name):
    assert title_of(name)


def test_a_search_ignores_case_spaces_and_hyphens():
    assert all(matches(query, "google/gemma-4-12b-it") for query in ("Gemma4", "12B gemma", "gemma 4"))
    assert not matches("gemma 27b", "google/gemma-4-12b-it")
