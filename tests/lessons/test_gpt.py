"""The course's GPT, its tokeniser, its text and its trained weights."""

import pytest
import torch
import torch.nn.functional as F

from torchclinic.lessons.data import load_stories
from torchclinic.lessons.gpt import load_trained_gpt, to_text, to_tokens


def test_the_stories_survive_the_tokeniser_and_the_splits_are_apart():
    train, test = load_stories("train"), load_stories("test")
    assert to_text(to_tokens(train + test)) == train + test
    assert test.startswith("XII. ") and test[:500] not in train


def test_an_unknown_character_is_named():
    with pytest.raises(ValueError, match="'é'"):
        to_tokens("café")


def test_the_trained_gpt_predicts_unseen_text_and_loading_it_draws_nothing():
    state = torch.get_rng_state()
    model = load_trained_gpt()
    assert torch.equal(state, torch.get_rng_state())
    rows = to_tokens(load_stories("test")).unfold(0, 129, 4000)
    assert F.cross_entropy(model(rows[:, :-1]).mT, rows[:, 1:]) < 1.5
