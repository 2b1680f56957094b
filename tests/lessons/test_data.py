import pytest
import torch
import torch.nn.functional as F

from torchclinic.lessons import data, models
from torchclinic.packs import COURSE


def test_the_data_is_small_and_balanced():
    assert sum(path.stat().st_size for path in COURSE.data.iterdir()) <= 6_000_000
    for split, pictures, phrases in [("train", 600, 1528), ("test", 200, 382)]:
        images, labels = data.load_fashion(split)
        assert images.shape == (10 * pictures, 1, 28, 28) and (images.min(), images.max()) == (0, 1)
        assert labels.bincount().tolist() == [pictures] * 10
        assert data.load_phrases(split)[1].bincount().tolist() == [phrases] * 5


def test_a_caller_cannot_spoil_the_data():
    data.load_fashion_bytes()[0].zero_()
    assert data.load_fashion_bytes()[0].any()


def test_encoding_pads_and_marks_unknown_letters():
    assert data.encode_batch(["Ab", "a?b "]).tolist() == [[3, 4, 0, 0], [3, data.UNKNOWN, 4, 2]]


def phrases(split):
    texts, labels = data.load_phrases(split)
    return data.encode_batch(texts), labels


@pytest.mark.parametrize(
    ("make", "load", "floor"),
    [
        (models.make_mlp, data.load_fashion, 0.65),
        (models.make_cnn, data.load_fashion, 0.7),
        (models.PhraseClassifier, phrases, 0.45),
    ],
)
def test_each_model_learns_in_one_epoch(make, load, floor):
    torch.manual_seed(0)
    model = make()
    optimizer = torch.optim.Adam(model.parameters(), 5e-3)
    for x, y in zip(*(tensor.split(64) for tensor in load("train")), strict=True):
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
    x, y = load("test")
    assert (model.eval()(x).argmax(1) == y).float().mean() > floor
