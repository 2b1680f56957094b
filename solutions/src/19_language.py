# %% [markdown]
# # 19 · Language models
#
# > *“My loss fell to almost nothing within a minute. Then I asked the model to write, and it wrote
# > ‘eeeeeeee’.”*
#
# A language model does one thing: given some text, it says how likely each token is to come next. That
# takes little code. But the answer to every question stands one place to the right of the question, so
# a slip of one place, or one wrong mask, lets the model cheat. And cheating makes the loss *better*.
#
# By the end of this chapter you will be able to
#
# - turn text into tokens, and tokens into batches whose loss means what you think;
# - write causal attention, with `einsum` or fused, and test that it cannot see ahead;
# - write GPT-2, train it on a real book, and measure its perplexity.
#
# You need the chapters up to [05 · Training](05_training.ipynb), above all the attention of
# [03 · Modules](03_modules.ipynb), and then [15 · Losses and metrics](15_losses.ipynb) and
# [16 · Initialisation](16_initialisation.ipynb). The last pages borrow from chapters 08 and 11, and
# explain what they borrow. Nothing is downloaded. Allow **3½ hours**, with a break before
# “Attention in letters”.

# %% role="setup"
import math
from collections import Counter

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from torchclinic import check, explain, get_device, hint, progress, solution, starter
from torchclinic.lessons import once_written
from torchclinic.lessons.data import load_stories
from torchclinic.lessons.files import scratch_folder
from torchclinic.lessons.gpt import CHARACTERS, load_trained_gpt, to_text, to_tokens
from torchclinic.lessons.labs import earlier_answer
from torchclinic.lessons.language import draw_masks, draw_perplexities, draw_surprise

torch.manual_seed(0)
device = get_device()

# %% [markdown]
# ## From text to tokens
#
# Our text is *The Adventures of Sherlock Holmes*: eleven stories to train on, and the twelfth to
# test on. A **tokeniser** cuts text into pieces, and gives each kind of piece a token from its
# vocabulary. The simplest pieces are characters, as in chapter 03.

# %%
book, last_story = load_stories("train"), load_stories("test")
print(book[37:136])
print(to_tokens("Holmes"), "→", to_text(to_tokens("Holmes")))
print(f"characters: {len(book):,} tokens, from a vocabulary of {len(CHARACTERS)}")
print(f"words:      {len(book.split()):,} tokens, from a vocabulary of {len(set(book.split())):,}")
print("words that only the last story has:", len(set(last_story.split()) - set(book.split())))

# %% [markdown]
# Characters make long sequences. Words make a huge vocabulary, and still miss many words of the very next story.
# Real models settle in between, by **byte-pair encoding**: start from the 256 bytes, and again and again merge the
# commonest pair of neighbours into a new token. Which pair do you expect first?

# %%
chunks = [bytes([byte]) for byte in book[: book.index(" of ", 20_000)].encode()]
for merges in range(61):
    if merges % 20 == 0:
        print(f"{merges:2} merges, {len(chunks):,} tokens:", b"|".join(chunks[-18:]).decode())
    commonest = Counter(zip(chunks, chunks[1:], strict=False)).most_common(1)[0][0]
    if merges == 0:
        print("   the first merge:", commonest)
    merged = []
    for chunk in chunks:
        if merged and (merged[-1], chunk) == commonest:
            chunk = merged.pop() + chunk
        merged.append(chunk)
    chunks = merged

# %% [markdown]
# **GPT-2** is a published language model, a *generative pretrained Transformer*, and the one that
# you will write. Its tokeniser made 50,000 merges, so a common word is one token and a rare one is
# several. No text is ever unknown to it, since the single bytes are still there to fall back on.
# Our own model will stay with characters, which suit a small book and a small computer.

# %% [markdown] case="accents-come-out-as-question-marks"
# > *“My model's English is fine. But it writes ‘caf��’, and not one emoji has ever come out whole. The tokens are
# > right: I compared them with the library's.”*
#
# `detokenise(tokens, pieces)` takes a vector of tokens, and a list that holds each token's `bytes`. Return the text
# that they spell in UTF-8. A model may break off in the middle of a character: such bytes should become `�`, as with
# `errors="replace"`.


# %% role="starter"
def detokenise(tokens, pieces):
    return "".join(pieces[token].decode(errors="replace") for token in tokens.tolist())


# %% role="solution"
def detokenise(tokens, pieces):
    # a character may be spread over several tokens, so only the joined bytes are text
    return b"".join(pieces[token] for token in tokens.tolist()).decode(errors="replace")


# %% role="try"
detokenise(torch.tensor([0, 1, 2]), [b"caf", b"\xc3", b"\xa9"])  # should be 'café'

# %% role="check"
check("accents-come-out-as-question-marks", detokenise)

# %% [markdown]
# ## The next token
#
# Text needs no labels, since each token is the label of the one before. A model maps tokens
# `(batch, time)` to logits `(batch, time, vocabulary)`, so one pass over a row sets it as many
# questions as the row has **places**. (Chapter 03 called them steps.)
#
# Here is a small GPT that has read the eleven stories for three minutes. You will write its like below. We give it
# a sentence, and plot the cross-entropy at each character. Where will it be surprised?

# %%
reader = load_trained_gpt().requires_grad_(False)
sentence = "My friend Sherlock Holmes looked at the zebra."
line = to_tokens(sentence)
surprise = F.cross_entropy(reader(line[None, :-1])[0], line[1:], reduction="none")
draw_surprise(sentence[1:], surprise)

# %% [markdown]
# The start of a word is hard, and its end is easy. After “Sher” the rest of the name costs next to nothing, and nobody
# expected a zebra. Notice the **shift** in the code: the inputs lack the last token, and the targets lack the first.
# Without it, each place is asked for the token that it has just been given. We try both on the smallest language
# model there is, a table with a row of logits for each character.

# %%
passage = to_tokens(book[:5000])
for name, wanted in [("shifted", passage[1:]), ("not shifted", passage[:-1])]:
    lookup = nn.Embedding(len(CHARACTERS), len(CHARACTERS))
    adam = torch.optim.Adam(lookup.parameters(), lr=0.3)
    for _ in range(60):
        adam.zero_grad()
        error = F.cross_entropy(lookup(passage[:-1]), wanted)
        error.backward()
        adam.step()
    written = to_tokens("Holme").tolist()
    for _ in range(20):
        written.append(lookup.weight[written[-1]].argmax().item())
    print(f"{name:12} loss {error.item():.3f}   {to_text(written)!r}")

# %% [markdown]
# There is the opening complaint. The honest table writes poorly too, since it sees only one character, but it is the
# other whose loss looks like a triumph. **English is not that predictable. A loss near zero means a leak.**

# %% [markdown] case="text-skips-every-other-character"
# > *“I moved my data pipeline over to a library's model, which works out its own loss. The loss falls, but the
# > samples read as if every second letter were missing.”*
#
# `make_batch(stream, starts, length)` cuts rows of `length` tokens out of a long vector, one from each start in a list.
# It returns `(tokens, labels)`, both of shape `(len(starts), length)`. They should teach the model the next token,
# at every place that this loss scores. A row may reach the very end of the vector. The loss is the library's, and you cannot change it:
#
# ```python
# F.cross_entropy(logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten())
# ```


# %% role="starter"
def make_batch(stream, starts, length):
    tokens = torch.stack([stream[start : start + length] for start in starts])
    labels = torch.stack([stream[start + 1 : start + length + 1] for start in starts])
    return tokens, labels


# %% role="solution"
def make_batch(stream, starts, length):
    tokens = torch.stack([stream[start : start + length] for start in starts])
    return tokens, tokens.clone()  # this loss does the shifting itself


# %% role="try"
given, asked = make_batch(to_tokens("abcdefgh"), [0], 5)
to_text(given[0, :-1]), to_text(asked[0, 1:])  # as the loss pairs them: should be abcd and bcde

# %% role="check"
check("text-skips-every-other-character", make_batch)

# %% [markdown]
# ## Texts of different lengths
#
# From here on, **labels** line up with their tokens and wait for the loss to shift them, while
# **targets** are shifted already. A book can be cut into equal rows, but questions and answers
# cannot. They are padded, and the padding gets the label −100, which, as you saw in chapter 15,
# `F.cross_entropy` leaves out of both its sum and its count.
#
# A model also has to learn when a text is over. For that, each text gets an **end token** after its
# last word. `F.pad(text, (0, 1), value=end)` adds it: nothing on the left, and one entry on the
# right.

# %% [markdown] case="model-never-learns-to-stop"
# > *“It answers the question, and then goes on, and on, until the length limit. Every training text has its end
# > token. The tokeniser has no padding token, so I pad with the end token, as everybody does.”*
#
# `pad_texts(texts, end)` takes a list of token vectors. It adds `end` to each, pads them on the right with `end`, and
# returns `(tokens, labels)`. The labels are the tokens, unshifted, but for −100 at the padding. A text may be empty.
# A dialogue has end tokens inside it, and those count too.


# %% role="starter"
def pad_texts(texts, end):
    ended = [F.pad(text, (0, 1), value=end) for text in texts]
    tokens = pad_sequence(ended, batch_first=True, padding_value=end)
    return tokens, tokens.masked_fill(tokens == end, -100)


# %% role="solution"
def pad_texts(texts, end):
    ended = [F.pad(text, (0, 1), value=end) for text in texts]
    tokens = pad_sequence(ended, batch_first=True, padding_value=end)
    # padding is known by where it is: its value is that of a real token
    return tokens, pad_sequence(ended, batch_first=True, padding_value=-100)


# %% role="try"
pad_texts([torch.tensor([7, 8, 9]), torch.tensor([5])], end=0)[1]  # each row should keep one 0

# %% role="check"
check("model-never-learns-to-stop", pad_texts)

# %% [markdown]
# Long rows fill the memory quickly. So a batch is often cut into pieces, for the gradient
# accumulation of chapter 15. There, samples differed in weight. Here every row has its own amount
# of padding, and a whole piece may have nothing to learn from.

# %% [markdown] case="accumulation-favours-short-texts"
# > *“One batch of 8 and four pieces of 2 train to different losses. I do divide by the number of pieces, and they all
# > have the same number of rows. Now and then the log even shows NaN.”*
#
# `accumulate(model, pieces)` takes a list of `(tokens, targets)` pairs. The targets are shifted already, with −100
# where nothing counts, and the gradients start empty. Go forward and backward through one piece at a time. Leave in
# the model the gradient of the mean loss over all targets that count, and return that loss as a float. One piece may
# have no such target, but the batch has some.


# %% role="starter"
def accumulate(model, pieces):
    total = 0.0
    for tokens, targets in pieces:
        loss = F.cross_entropy(model(tokens).flatten(0, 1), targets.flatten()) / len(pieces)
        loss.backward()
        total += loss.item()
    return total


# %% role="solution"
def accumulate(model, pieces):
    count = sum((targets != -100).sum() for _, targets in pieces)  # one divisor for every token
    total = 0.0
    for tokens, targets in pieces:
        summed = F.cross_entropy(model(tokens).flatten(0, 1), targets.flatten(), reduction="sum")
        loss = summed / count
        loss.backward()
        total += loss.item()
    return total


# %% role="try"
ins, outs = torch.tensor([[0, 0, 0], [1, 1, 1]]), torch.tensor([[0, -100, -100], [0, 0, 0]])
for cut in ([(ins, outs)], [(ins[:1], outs[:1]), (ins[1:], outs[1:])]):
    print(accumulate(nn.Embedding.from_pretrained(4 * torch.eye(2), freeze=False), cut))  # the same

# %% role="check"
check("accumulation-favours-short-texts", accumulate)

# %% [markdown]
# ## Attention in letters
#
# Recall the attention of chapter 03: a query is compared with every key, a softmax turns those
# scores into weights, and the weights mix the values. Several heads do this side by side, each on
# its **share** of the width. That makes four axes, and many transposes; `.mT` is the one that swaps
# the last two.
#
# `torch.einsum` does without the transposes. You give each axis a letter, and say which letters the result has.
# It sums over the others.

# %%
left, right = torch.randn(2, 3), torch.randn(3, 5)
print("a matrix product:", torch.allclose(torch.einsum("ik,kj->ij", left, right), left @ right))
print("sums of rows:    ", torch.allclose(torch.einsum("ik->i", left), left.sum(dim=1)))

q, k, v = torch.randn(3, 2, 4, 6, 8)  # each is (batch, heads, time, share)
matches = torch.einsum("bhqs,bhks->bhqk", q, k) / math.sqrt(8)
print("scores:", tuple(matches.shape), torch.allclose(matches, q @ k.mT / math.sqrt(8), atol=1e-6))

# %% [markdown] case="every-position-gets-the-same-output"
# > *“I rewrote attention with `einsum`, and all the shapes are right. The scores are right too. But every place in a
# > text now comes out with the same vector.”*
#
# `attention(queries, keys, values)` takes tensors of shape `(batch, time, heads, share)`: here time comes *before* the
# heads. There may be fewer queries than keys. Return scaled attention with no mask, in the queries' shape, without
# `F.scaled_dot_product_attention`.


# %% role="starter"
def attention(queries, keys, values):
    scores = torch.einsum("bqhs,bkhs->bhqk", queries, keys) / math.sqrt(queries.shape[-1])
    return torch.einsum("bhqk,bvhs->bqhs", scores.softmax(dim=-1), values)


# %% role="solution"
def attention(queries, keys, values):
    scores = torch.einsum("bqhs,bkhs->bhqk", queries, keys) / math.sqrt(queries.shape[-1])
    # each value belongs to a key, so their axes need the same letter
    return torch.einsum("bhqk,bkhs->bqhs", scores.softmax(dim=-1), values)


# %% role="try"
distinct = 9 * torch.eye(3).view(1, 3, 1, 3)  # each query matches only its own key
attention(distinct, distinct, distinct)[0, :, 0].round()  # should be 9 on the diagonal, else 0

# %% role="check"
check("every-position-gets-the-same-output", attention)

# %% [markdown]
# ## No looking ahead
#
# The target of each place is the input of the next. So a query must not see later keys: attention
# needs the causal mask of chapter 03. By hand, we set those scores to −∞ before the softmax;
# `triu(1)` keeps what lies above the diagonal, and `tril()` the rest.
# `F.scaled_dot_product_attention` does all the steps in one **fused** call, which can avoid ever
# storing the table of scores.

# %%
ahead = torch.ones(6, 6, dtype=torch.bool).triu(1)
by_hand = matches.masked_fill(ahead, -math.inf).softmax(dim=-1) @ v
fused = F.scaled_dot_product_attention(q, k, v, is_causal=True)
print("they agree:", torch.allclose(by_hand, fused, atol=1e-5))
draw_masks("Yes.", "Quite.")

# %% [markdown]
# Each row is a query, and is dark at the keys that it may see. `is_causal` gives only the first picture. For the
# others you pass a mask of your own. Whichever you use, there is one test, and it needs no training: **change the last
# token, and see whether any earlier output moves.**

# %%
moved = reader(to_tokens("Watson")[None]) - reader(to_tokens("Watsox")[None])
print("largest change at each place:", moved[0].abs().amax(dim=1).numpy().round(2))

# %% [markdown] case="perplexity-too-good-to-be-true"
# > *“I swapped my hand-written attention for the fused one, and kept my mask. It is faster, and the validation loss is
# > far better too! Only the samples are nonsense.”*
#
# `local_attention(queries, keys, values, window)` takes tensors of shape `(batch, heads, time, share)`. Each query should
# see its own key and the `window - 1` before it, where there are that many, and no others.


# %% role="starter"
def local_attention(queries, keys, values, window):
    steps = torch.arange(queries.shape[2], device=queries.device)
    age = steps[:, None] - steps  # (query, key)
    mask = (age < 0) | (age >= window)
    return F.scaled_dot_product_attention(queries, keys, values, attn_mask=mask)


# %% role="solution"
def local_attention(queries, keys, values, window):
    steps = torch.arange(queries.shape[2], device=queries.device)
    age = steps[:, None] - steps  # (query, key)
    mask = (age >= 0) & (age < window)  # here True means “may look”, unlike in masked_fill
    return F.scaled_dot_product_attention(queries, keys, values, attn_mask=mask)


# %% role="try"
blank, only_last = torch.zeros(1, 1, 5, 1), torch.tensor([0.0, 0, 0, 0, 6]).view(1, 1, 5, 1)
local_attention(blank, blank, only_last, window=3).flatten()  # should be (0, 0, 0, 0, 2)

# %% role="check"
check("perplexity-too-good-to-be-true", local_attention)

# %% [markdown]
# ## Where am I?
#
# Chapter 03 showed that attention takes no notice of where a key stands: shuffle the keys together
# with their values, and no query can tell. GPT-2 has the same cure as our model there, a learnt
# table with a vector for each position. The table's length is the model's **context**, the most
# that it can read at once.

# %%
shuffle = torch.randperm(6)
shuffled = F.scaled_dot_product_attention(q, k[:, :, shuffle], v[:, :, shuffle])
print("unchanged:", torch.allclose(shuffled, F.scaled_dot_product_attention(q, k, v), atol=1e-5))

counted = torch.arange(len(line) - 1)[None]
for name, told in [("true positions", counted), ("all positions 0", 0 * counted)]:
    told_so = reader(line[None, :-1], positions=told)[0]
    print(f"{name:16} loss {F.cross_entropy(told_so, line[1:]):.2f}")

# %% [markdown] case="packing-changes-each-texts-loss"
# > *“To waste nothing on padding, I pack several texts into each row, and start the positions afresh for each. The
# > first text of a row has the loss that it has alone. The others do not.”*
#
# `packing(lengths)` takes the lengths of the texts in a row, a list of positive numbers. It returns `(positions, mask)`:
# an `int64` vector, and a square `bool` mask `(query, key)` that is true where a query may look. Under causal attention
# with these, each text should be read just as if it were alone.


# %% role="starter"
def packing(lengths):
    positions = torch.cat([torch.arange(length) for length in lengths])
    causal = torch.ones(len(positions), len(positions), dtype=torch.bool).tril()
    return positions, causal


# %% role="solution"
def packing(lengths):
    positions = torch.cat([torch.arange(length) for length in lengths])
    causal = torch.ones(len(positions), len(positions), dtype=torch.bool).tril()
    text = torch.repeat_interleave(torch.tensor(lengths))  # which text each token belongs to
    return positions, causal & (text[:, None] == text)


# %% role="try"
numbered, may_look = packing([4, 6])
trained = load_trained_gpt()
in_a_row = trained(
    to_tokens("Yes.Quite.")[None],
    positions=numbered[None],
    attend=lambda layer, *qkv: F.scaled_dot_product_attention(*qkv, attn_mask=may_look),
)
(in_a_row[:, 4:] - trained(to_tokens("Quite.")[None])).abs().max().item()  # should be under 0.001

# %% role="check"
check("packing-changes-each-texts-loss", packing)

# %% [markdown]
# Many newer models have no table. They use **rotary** positions: the features of each query and key are taken in pairs,
# and each pair is turned like a clock's hand, by an angle that grows with the position. A score depends on the angle
# *between* two hands, and so only on how far apart two tokens are. Here is one pair, as a complex number.

# %%
query_hand, key_hand = torch.randn(2, dtype=torch.complex64)
for query_at, key_at in [(3, 1), (50, 48), (50, 45)]:
    turns = torch.polar(torch.ones(2), 0.3 * torch.tensor([query_at, key_at]))
    product = (query_hand * turns[0]) * (key_hand * turns[1]).conj()
    print(f"query at {query_at:2}, key at {key_at:2}: score {product.real:.3f}")

# %% [markdown] case="port-matches-only-at-first-token"
# > *“I loaded published weights into my own code, and every name and shape fitted. For a text of one token, my logits
# > equal the reference's. For any longer one they are off. Trained from scratch, my code is fine.”*
#
# `rotate(x, angles)` takes `x` of shape `(batch, heads, time, share)`, and angles of shape `(time, share / 2)`. In the
# published model, angle `i` turns feature `i` of the first half, `a`, together with feature `i` of the second half,
# `b`. They become `a·cos − b·sin` and `a·sin + b·cos`, and keep their places. Match that model.


# %% role="starter"
def rotate(x, angles):
    a, b = x[..., 0::2], x[..., 1::2]
    cos, sin = angles.cos(), angles.sin()
    return torch.stack([a * cos - b * sin, a * sin + b * cos], dim=-1).flatten(-2)


# %% role="solution"
def rotate(x, angles):
    a, b = x.chunk(2, dim=-1)  # the weights were trained with these pairs, and not with neighbours
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([a * cos - b * sin, a * sin + b * cos], dim=-1)


# %% role="try"
quarter_turn = torch.tensor([[0.0, 0.0], [math.pi / 2, math.pi / 2]])  # at the second position
features = torch.tensor([1.0, 2, 3, 4]).expand(1, 1, 2, 4)
rotate(features, quarter_turn)[0, 0].round()  # should be (1, 2, 3, 4) and (-3, -4, 1, 2)

# %% role="check"
check("port-matches-only-at-first-token", rotate)

# %% [markdown]
# ## One table at both ends
#
# A model begins with a table that has a vector for each token. It ends with a linear layer, its **head**, whose weight
# has a row for each token too. GPT-2 **ties** them: one table serves as both, so a token's logit says how well the
# last vector matches that token's own. How much does this save?

# %%
print("names in the state dict:", len(reader.state_dict()))
print("parameters:             ", len(list(reader.parameters())))
print(f"GPT-2's table has {50257 * 768 / 1e6:.0f} million numbers, of 124 million in all")

# %% [markdown] case="new-tokens-double-the-table"
# > *“I added two special tokens, and my model grew by 39 million parameters. At first the table and the head are equal,
# > as they should be. After a few steps they are not.”*
#
# `add_tokens(model, count)` changes a model whose `token_table`, an `nn.Embedding`, is tied to its `head`, an `nn.Linear`
# with no bias. Afterwards it should have `count` more tokens, each starting as the mean of the old rows. The old rows keep
# their values, and the two layers are still tied and trainable.


# %% role="starter"
def add_tokens(model, count):
    old = model.token_table.weight.detach()
    table = torch.cat([old, old.mean(dim=0).expand(count, -1)])
    model.token_table = nn.Embedding.from_pretrained(table, freeze=False)
    model.head = nn.Linear(table.shape[1], len(table), bias=False)
    model.head.load_state_dict(model.token_table.state_dict())


# %% role="solution"
def add_tokens(model, count):
    old = model.token_table.weight.detach()
    table = torch.cat([old, old.mean(dim=0).expand(count, -1)])
    model.token_table = nn.Embedding.from_pretrained(table, freeze=False)
    model.head = nn.Linear(table.shape[1], len(table), bias=False)
    model.head.weight = model.token_table.weight  # the same Parameter, and not a copy of its values


# %% role="try"
growing = load_trained_gpt()
size_before = sum(weight.numel() for weight in growing.parameters())
add_tokens(growing, 2)
sum(weight.numel() for weight in growing.parameters()) - size_before  # should be 2 × 96 = 192

# %% role="check"
check("new-tokens-double-the-table", add_tokens)

# %% [markdown]
# ## Perplexity
#
# A loss of 1.4 is hard to picture. Its exponential, the **perplexity**, is easier: the model is as
# unsure as if it chose evenly among that many tokens. A blind guess has the size of the vocabulary.
# We score three models on the last story. `unfold(0, size, step)` cuts a vector into rows of `size`
# entries, one starting every `step`.

# %%
unseen = to_tokens(last_story)
unseen_rows = unseen.unfold(0, 129, 128)[::4]
taught = to_tokens(book)
pairs = torch.bincount(taught[:-1] * len(CHARACTERS) + taught[1:], minlength=len(CHARACTERS) ** 2)
pair_logits = (pairs.view(len(CHARACTERS), -1) + 0.1).log()
yardsticks = {
    "counting pairs": F.cross_entropy(pair_logits[unseen[:-1]], unseen[1:]).item(),
    "the course's GPT": F.cross_entropy(reader(unseen_rows[:, :-1]).mT, unseen_rows[:, 1:]).item(),
}
for name, mean_loss in {"a blind guess": math.log(len(CHARACTERS)), **yardsticks}.items():
    print(f"{name:17} loss {mean_loss:.2f}   perplexity {math.exp(mean_loss):4.1f}")

# %% [markdown]
# These are perplexities *per character*. A model whose tokens are words has a harder choice each time, and fewer of
# them. So compare perplexities only on the same text, with the same tokeniser.

# %% [markdown] case="perplexity-changes-with-the-window"
# > *“To test my scoring code I gave it a model that looks at only one token, so the window cannot matter. Yet the shorter
# > the window, the worse the perplexity.”*
#
# `perplexity(model, stream, context)` takes a model in evaluation mode, and a vector of at least two tokens. It scores every
# token but the first, once, in consecutive windows of `context` inputs; the last may be shorter. Return the perplexity of
# the whole stream, as a float.


# %% role="starter"
@torch.no_grad()
def perplexity(model, stream, context):
    scores = []
    for inputs, targets in zip(stream[:-1].split(context), stream[1:].split(context), strict=True):
        scores.append(F.cross_entropy(model(inputs[None])[0], targets).exp().item())
    return sum(scores) / len(scores)


# %% role="solution"
@torch.no_grad()
def perplexity(model, stream, context):
    total = 0.0
    for inputs, targets in zip(stream[:-1].split(context), stream[1:].split(context), strict=True):
        total += F.cross_entropy(model(inputs[None])[0], targets, reduction="sum").item()
    return math.exp(total / (len(stream) - 1))  # losses add up, and perplexities do not


# %% role="try"
one_back, noise = nn.Embedding(9, 9), torch.randint(9, (100,))
[round(perplexity(one_back, noise, size), 2) for size in (2, 8, 64)]  # should all be the same

# %% role="check"
check("perplexity-changes-with-the-window", perplexity)

# %% [markdown]
# ## The whole model
#
# You have now met every part. The vectors of tokens and positions start the residual stream of
# chapter 16, with one vector for each place. Each **block** adds two things to it: what attention
# fetches from earlier places, and what a small MLP makes of each place alone. Its activation is
# **GELU**, `F.gelu`, a ReLU with a rounded corner. Both read the stream through a layer norm, while
# the stream itself runs straight through. A last norm and the head turn it into logits.

# %%
print(reader)

# %% [markdown] case="build-gpt"
# Write GPT-2. Follow this to the letter, and in the next chapter the real model's weights will load into yours.
#
# `GPT(vocabulary, context, width, heads, layers)` is a module. `heads` divides `width`, and `layers` may be 0. It has no
# dropout. You may use `F.scaled_dot_product_attention`, but not the course's own GPT.
#
# | name | layer |
# |---|---|
# | `token_table`, `position_table` | embeddings of `width`, with `vocabulary` and `context` rows |
# | `blocks` | a list of `layers` blocks |
# | in a block: `norm1`, `qkv`, `out` | a norm; linear to `3 * width`; linear from `width` to `width` |
# | in a block: `norm2`, `up`, `down` | a norm; linear to `4 * width`; linear back to `width` |
# | `norm`, `head` | a norm; linear to `vocabulary`, **tied** to `token_table` |
#
# 1. **Layers.** Its state dict holds the layers above and nothing else. The norms are `nn.LayerNorm(width)`, and every linear layer
#    but the head has a bias.
# 2. **Start.** Both tables start normal, with a standard deviation of 0.02, so that the first guesses are nearly even.
# 3. **Stream.** `forward` takes tokens `(batch, time)`, adds their vectors to those of positions 0, 1, 2, …, and
#    sends the sum through the blocks, `norm` and `head`. It returns logits `(batch, time, vocabulary)`.
# 4. **Blocks.** Each does `x = x + out(attention(qkv(norm1(x))))`, and then `x = x + down(gelu(up(norm2(x))))`, with GELU's
#    `"tanh"` approximation. The thirds of `qkv`'s output are the queries, keys and values. Each third is cut into `heads`
#    consecutive shares, attention is scaled and causal, and the heads are joined again in order.
# 5. **Positions.** If `positions` is given, in the tokens' shape, it replaces 0, 1, 2, ….
# 6. **Attend.** If `attend` is given, each block calls `attend(layer, queries, keys, values)` *in place of* scaled causal
#    attention. `layer` is the block's number, from 0. The three tensors and the result are `(batch, heads, time, share)`.
#
# `next_token_loss(logits, labels)` takes labels that line up with the tokens, leaves both unchanged, and returns a
# tensor that can be differentiated.
#
# 7. **Shift.** It is the mean cross-entropy of each place's logits against the label of the next place.
# 8. **Ignore.** Labels of −100 do not count. If none counts, the loss is 0, and `backward` still works.
#
# The check ticks these off in order, so run it after each.


# %% role="starter"
class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        raise NotImplementedError

    def forward(self, x, layer, attend):
        raise NotImplementedError


class GPT(nn.Module):
    def __init__(self, vocabulary, context, width, heads, layers):
        super().__init__()
        raise NotImplementedError

    def forward(self, tokens, positions=None, attend=None):
        raise NotImplementedError


def next_token_loss(logits, labels):
    raise NotImplementedError


# %% role="solution"
class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm1 = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x, layer, attend):
        thirds = self.qkv(self.norm1(x)).chunk(3, dim=2)  # each is (batch, time, width)
        split = [third.unflatten(2, (self.heads, -1)).transpose(1, 2) for third in thirds]
        if attend is None:
            mixed = F.scaled_dot_product_attention(*split, is_causal=True)
        else:
            mixed = attend(layer, *split)  # (batch, heads, time, share), as each input is
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.norm2(x)), approximate="tanh"))


class GPT(nn.Module):
    def __init__(self, vocabulary, context, width, heads, layers):
        super().__init__()
        self.token_table = nn.Embedding(vocabulary, width)
        self.position_table = nn.Embedding(context, width)
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocabulary, bias=False)
        self.head.weight = self.token_table.weight
        for table in (self.token_table, self.position_table):
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, tokens, positions=None, attend=None):
        if positions is None:
            positions = torch.arange(tokens.shape[1], device=tokens.device)
        x = self.token_table(tokens) + self.position_table(positions)
        for layer, block in enumerate(self.blocks):
            x = block(x, layer, attend)
        return self.head(self.norm(x))


def next_token_loss(logits, labels):
    targets = labels[:, 1:].flatten()
    total = F.cross_entropy(logits[:, :-1].flatten(0, 1), targets, reduction="sum")
    return total / (targets != -100).sum().clamp(min=1)  # a plain mean of nothing would be NaN


# %% role="try"
with once_written():
    twin = GPT(vocabulary=96, context=128, width=96, heads=4, layers=3)
    famous = to_tokens("said Sherlock Holmes")[None]
    print(next_token_loss(twin(famous), famous).item())  # should be near log(96) = 4.6
    twin.load_state_dict(load_trained_gpt().state_dict())
    print(next_token_loss(twin(famous), famous).item())  # should be under 1

# %% role="check"
check("build-gpt", (GPT, next_token_loss))

# %% [markdown] role="use"
# Now it reads the book, for about half a minute on a CPU. The training loop is one that you have already: `fit`, from chapter 05, with
# its warm-up, clipping and early stopping. `earlier_answer` fetches your own from the notebook beside this one, and says
# so if it has to use the course's.

# %% role="use"
train_rows = to_tokens(load_stories("train")).unfold(0, 32, 32).to(device)
train_rows = train_rows[torch.randperm(len(train_rows)).to(device)]
test_rows = to_tokens(load_stories("test")).unfold(0, 32, 128).to(device)

with once_written():
    torch.manual_seed(0)
    student = GPT(len(CHARACTERS), context=32, width=64, heads=4, layers=2).to(device)
    adamw = torch.optim.AdamW(student.parameters(), lr=0.008, betas=(0.9, 0.99))
    fit = earlier_answer("build-fit")
    feed = [(rows, rows) for rows in train_rows.split(32)]  # the loss does the shifting
    plan = {"epochs": 3, "warmup": 50, "max_norm": 1.0, "patience": 1}
    curve = fit(student, next_token_loss, adamw, feed, [(test_rows, test_rows)], **plan)
    draw_perplexities(curve, yardsticks)

    story = to_tokens("Holmes ").to(device)
    with torch.no_grad():
        for _ in range(200):  # draw a token, add it to the text, and ask again
            # The 1.5 favours the likelier tokens. The next chapter says how.
            chances = (1.5 * student(story[None, -31:])[0, -1]).softmax(dim=0)
            story = torch.cat([story, torch.multinomial(chances, 1)])
    print(to_text(story))

# %% [markdown] role="use"
# It began with no idea of what a letter is. Now it has words, spaces and some punctuation, and it is far ahead of counting
# pairs. The course's GPT is the same design, three times the size and trained for longer.
#
# A serious run lasts for days, and needs two more pieces. We go on for a few steps with both.
#
# - **Mixed precision** ([chapter 08](08_amp.ipynb)). Under `torch.autocast`, matrix products run in 16 bits, which is much
#   faster on a GPU. Tiny gradients would round to zero in `float16`, so a **scaler** multiplies the loss by a large number, and
#   divides the gradients by it again. If they overflow, it skips the step and halves that number. We start it too high on purpose.
# - **Checkpoints** ([chapter 11](11_checkpointing.ipynb)). A **checkpointer** saves all that training changes: the weights, the
#   optimiser, the scaler and the random generators. We save at step 6, run on to 10, and then start from nothing, as after a crash.

# %% role="use"
with once_written():
    learnt = GPT(len(CHARACTERS), context=32, width=64, heads=4, layers=2)
    learnt.load_state_dict(student.state_dict())
    new_scaler = earlier_answer("build-gradient-scaler")
    new_checkpointer = earlier_answer("build-checkpointer")
    run_folder = scratch_folder()

    for attempt in ("the first run", "after the crash"):
        runner = GPT(len(CHARACTERS), context=32, width=64, heads=4, layers=2).to(device)
        adamw, scaler = torch.optim.AdamW(runner.parameters(), lr=1e-4), new_scaler(2.0**21)
        store = new_checkpointer(run_folder, {"model": runner, "adamw": adamw, "scaler": scaler})
        done = store.restore()
        if done == 0:
            runner.load_state_dict(learnt.state_dict())
        print(attempt)
        for step in range(done + 1, 11):
            rows = train_rows[torch.randint(len(train_rows), (8,)).to(device)]
            adamw.zero_grad()
            with torch.autocast(device.type, dtype=torch.float16):
                step_loss = next_token_loss(runner(rows), rows)
            scaler.scale(step_loss).backward()
            scaler.step(adamw)
            scaler.update()
            if step == 6:
                store.save(step)
            print(
                f"  step {step:2}   loss {step_loss.item():.4f}   scale {scaler.get_scale():,.0f}"
            )

# %% [markdown] role="use"
# The scale halves whenever a batch overflows, and soon settles. After the crash, the run picks up at step 7 with the same
# scale, the same batches and the same losses. From the loop to the last layer, this is a training system that you can
# write yourself.

# %% [markdown]
# ## Recap
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | accents and emoji turn into `�` | tokens are decoded one by one | join the bytes first |
# | the loss is near 0, and the text stutters | the targets are not shifted | score each place on the next token |
# | the text skips characters | both the data and the loss shift | shift in one place |
# | the model never stops | the end token is masked as padding | mask by length, and not by value |
# | accumulation changes the result | each piece has its own divisor | divide by the whole batch's tokens |
# | every place gets the same output | one axis has two letters in `einsum` | one letter for keys and values |
# | a superb loss, and nonsense | the mask is the wrong way round | in fused attention, `True` means look |
# | packed texts change each other | the mask is only causal | a triangle for each text |
# | a port agrees only at position 0 | rotary pairs differ | pair as the checkpoint does |
# | the head and the table drift apart | values were copied | one `Parameter` in both layers |
# | perplexity depends on the window | perplexities are averaged | add the losses, and exponentiate last |
#
# </details>
#
# Read more: [fused attention](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.scaled_dot_product_attention.html)
# and [`torch.einsum`](https://docs.pytorch.org/docs/stable/generated/torch.einsum.html).
#
# **Next:** [20 · Generation](20_generation.ipynb), where your GPT learns to write well and fast.
