# %% [markdown]
# # 20 · Generation
#
# > *“One prompt at a time, the model is fine. In a batch, it talks nonsense to everybody but the user with the
# > longest question. And with the cache on, it talks nonsense to all.”*
#
# A language model only scores the next token. Everything else that you see it do comes from a loop around it, which
# picks a token, adds it to the text, and asks again. That loop has no loss to warn you, and what it writes is random,
# so a fault looks just like a weak model. We will test it against something that cannot be wrong: **one text, alone,
# in one plain pass.**
#
# By the end of this chapter you will be able to
#
# - steer sampling with temperature, top-k and top-p, and stop at the right place;
# - continue prompts of different lengths in one batch;
# - write a key-value cache, and prove that it changes nothing but the cost.
#
# You need [19 · Language models](19_language.ipynb) and the chapters that it needs. Only the
# optional lab at the end downloads anything. Allow **3 hours**, with a break before “Many prompts
# at once”.

# %% role="setup"
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from torchclinic import check, explain, hint, progress, solution, starter
from torchclinic.lessons import once_written
from torchclinic.lessons.generation import draw_chances, draw_reach, draw_work
from torchclinic.lessons.gpt import DISTILGPT2, END, from_gpt2, load_trained_gpt, to_text, to_tokens
from torchclinic.lessons.labs import earlier_answer, lab

torch.manual_seed(0)
gpt = load_trained_gpt().requires_grad_(False)

# %% [markdown]
# ## One token after another
#
# `gpt` is the course's small model from chapter 19. It has read Sherlock Holmes for three minutes,
# knows 96 characters, and has a context of 128. It is quick on a CPU, so we stay there. Here is the
# whole loop, which goes on from a given text, the **prompt**. The obvious way to pick is
# **greedy**: always take the likeliest token. Will that give the best text?


# %%
def go_on(prompt, pick, count=100):
    text = to_tokens(prompt)
    for _ in range(count):
        logits = gpt(text[None, -128:])[0, -1]  # only the last place says what comes next
        text = torch.cat([text, pick(logits).view(1)])
    return to_text(text).replace("\n", "¶")


print("greedy: ", go_on("Holmes was ", torch.argmax))
print("sampled:", go_on("Holmes was ", lambda logits: torch.multinomial(logits.softmax(dim=0), 1)))

# %% [markdown]
# Greedy text goes round in circles: the likeliest words lead to the likeliest words. **Sampling** draws each token by its
# probability, with `torch.multinomial`. That is varied, but now and then it draws something silly, and then has to go on
# from there.
#
# ## Temperature
#
# The **temperature** `T` is a dial between the two. Think of raising each probability to the power `1 / T`, and scaling
# them to add up to 1 again.


# %%
def chances_after(prompt):
    return gpt(to_tokens(prompt)[None])[0, -1].softmax(dim=0)


def heated(chances, heat):
    return F.normalize(chances ** (1 / heat), p=1, dim=0)


open_choice = chances_after("He looked at the ")
draw_chances({f"T = {heat}": heated(open_choice, heat) for heat in (0.3, 1, 3)})
for heat in (0.3, 0.7, 3):
    sampled = go_on("Holmes was ", lambda s, t=heat: heated(s.softmax(dim=0), t).multinomial(1), 80)
    print(f"T = {heat:<4}", sampled)

# %% [markdown]
# Cold sharpens the choice, and heat flattens it, but the order of the tokens never changes. Towards 0 only the favourite
# is left, so by custom a temperature of 0 means greedy.

# %% [markdown] case="temperature-makes-no-difference"
# > *“Users ask for a ‘creativity’ slider, so I added one. With the same seed, 0.25 and 2 give the very same text.”*
#
# `sample(logits, temperature)` takes logits `(batch, vocabulary)`, and draws a token for each row at that temperature.
# Return an `int64` vector. The slider goes down through 0.001 to 0, which means greedy.


# %% role="starter"
def sample(logits, temperature):
    if temperature == 0:
        return logits.argmax(dim=1)
    return torch.multinomial(logits.softmax(dim=1) / temperature, 1)[:, 0]


# %% role="solution"
def sample(logits, temperature):
    if temperature == 0:
        return logits.argmax(dim=1)
    # only ratios of weights matter, and those are set by the gaps between the logits
    return torch.multinomial((logits / temperature).softmax(dim=1), 1)[:, 0]


# %% role="try"
coin = torch.tensor([0.0, 1.0]).expand(5000, 2)
[sample(coin, t).float().mean() for t in (0.25, 2)]  # the share of 1s: should be 0.98 and 0.62

# %% role="check"
check("temperature-makes-no-difference", sample)

# %% [markdown]
# ## Cutting the tail
#
# Each odd token is unlikely, but there are many of them, and a text has many steps. **Top-k** keeps
# the `k` likeliest tokens, and draws among those. Like `sort`, `topk` returns both `values` and
# `indices`. How much is there in the tail that it cuts off?

# %%
tail = open_choice.sort(descending=True)
print("the top 20:", repr(to_text(tail.indices[:20])))
print("the next 40:", repr(to_text(tail.indices[20:60])))
print(f"the chance of drawing from outside the top 20: {tail.values[20:].sum():.1%}")

# %% [markdown] case="top-k-writes-only-punctuation"
# > *“With top-k switched on, my model writes nothing but line breaks, spaces and exclamation marks. The smaller `k` is,
# > the worse it gets.”*
#
# `sample_top_k(logits, k)` takes logits `(batch, vocabulary)`, without ties. For each row, it draws one of the `k` likeliest
# tokens, in proportion to their probabilities. Return an `int64` vector. `k` may be larger than the vocabulary.


# %% role="starter"
def sample_top_k(logits, k):
    top = logits.topk(min(k, logits.shape[1]), dim=1)
    return torch.multinomial(top.values.softmax(dim=1), 1)[:, 0]


# %% role="solution"
def sample_top_k(logits, k):
    top = logits.topk(min(k, logits.shape[1]), dim=1)
    ranks = torch.multinomial(top.values.softmax(dim=1), 1)  # 0 is the likeliest, and not token 0
    return top.indices.gather(1, ranks)[:, 0]


# %% role="try"
after_the = gpt(to_tokens("He looked at the ")[None])[:, -1]
to_text(sample_top_k(after_the.expand(20, -1), 3))  # should be three kinds of letter

# %% role="check"
check("top-k-writes-only-punctuation", sample_top_k)

# %% [markdown]
# But which `k`? In the middle of a name there is one sensible token, and at the start of a word there are twenty. **Top-p**
# lets the model decide: it keeps the fewest tokens whose probabilities together reach `p`.

# %%
starts = ["Sherlock Hol", "He looked at the d", "He looked at the "]
draw_reach({f"“{each}”": chances_after(each) for each in starts}, level=0.9)

# %% [markdown]
# A ring marks where each curve first reaches the dashed line. One setting keeps a single token
# where the model is sure, and well over a dozen where it is not. The next cases use three tools.
# `cumsum` gives running totals. `x.gather(1, index)` reads each row at its own positions, as in
# chapter 01, and `x.scatter(1, index, values)` gives a copy with `values` written at them.

# %% [markdown] case="sampling-crashes-when-model-is-sure"
# > *“Top-p works for a few tokens, and then `multinomial` complains of NaN. It always happens in the middle of an easy
# > word.”*
#
# `keep_top_p(chances, p)` takes probabilities `(batch, vocabulary)`, and a `p` above 0 and up to 1. In each row, keep the
# fewest of the likeliest tokens whose total is at least `p`. Return the new probabilities, in the old order: 0 for the
# others, and adding up to 1.


# %% role="starter"
def keep_top_p(chances, p):
    ordered, order = chances.sort(dim=1, descending=True)
    ordered = ordered.masked_fill(ordered.cumsum(dim=1) > p, 0)
    kept = torch.zeros_like(chances).scatter(1, order, ordered)
    return kept / kept.sum(dim=1, keepdim=True)


# %% role="solution"
def keep_top_p(chances, p):
    ordered, order = chances.sort(dim=1, descending=True)
    before = ordered.cumsum(dim=1) - ordered  # a token goes only if p is reached without it
    ordered = ordered.masked_fill(before >= p, 0)
    kept = torch.zeros_like(chances).scatter(1, order, ordered)
    return kept / kept.sum(dim=1, keepdim=True)


# %% role="try"
sure_and_not = torch.tensor([[0.02, 0.95, 0.03], [0.5, 0.2, 0.3]])
keep_top_p(sure_and_not, 0.7)  # should be (0, 1, 0) and (0.625, 0, 0.375)

# %% role="check"
check("sampling-crashes-when-model-is-sure", keep_top_p)

# %% [markdown]
# Against circles there is also a **repetition penalty**, which marks down the tokens that the text already has. It suits
# tokens that are words: a model of characters can hardly do without a second “e”.

# %% [markdown] case="stronger-penalty-gives-more-repeats"
# > *“The penalty helped with our last model. With the new one, the higher I set it, the more the text repeats itself.”*
#
# `penalise(logits, seen, penalty)` takes logits `(batch, vocabulary)`, each row's tokens so far `(batch, time)`, and a factor
# of at least 1. Return new logits. That of each token which its row has seen is scaled by the factor, once, in the direction
# that makes the token less likely. The others stay as they are.


# %% role="starter"
def penalise(logits, seen, penalty):
    repeats = logits.gather(1, seen)
    return logits.scatter(1, seen, repeats / penalty)


# %% role="solution"
def penalise(logits, seen, penalty):
    repeats = logits.gather(1, seen)
    lower = torch.where(repeats > 0, repeats / penalty, repeats * penalty)  # -6 / 2 would be higher
    return logits.scatter(1, seen, lower)


# %% role="try"
old_and_new = torch.tensor([[4.0, 4.0], [-4.0, -4.0]])  # both models give token 0 an even chance
penalise(old_and_new, torch.tensor([[0], [0]]), 2.0).softmax(dim=1)[:, 0]  # both should be lower

# %% role="check"
check("stronger-penalty-gives-more-repeats", penalise)

# %% [markdown]
# ## Knowing when to stop
#
# A model never stops by itself. It can only say that a text is over, by the end token of chapter
# 19. In our book each paragraph is one line, so the line break, `END`, plays that part. We print it
# as ¶. What does the model do after it?

# %%
for said in ('"Yes, sir."', '"What do you mean?"', '"I do not know."'):
    print(go_on(said, torch.argmax, 45))

# %% [markdown]
# It starts on the next paragraph, since that is what came next in the book. So the loop has to watch for the end token. It
# also needs a limit, in case none comes.

# %% [markdown] case="finished-answers-keep-talking"
# > *“One at a time, answers stop where they should. In a batch they run on into rubbish, and every batch takes as long as
# > the limit allows.”*
#
# `write(choose, tokens, end, limit)` takes prompts `(batch, time)`, which may hold end tokens of their own. `choose(tokens)` gives
# the next token of each row. Return the new tokens, `(batch, steps)`. Once a row has written `end`, it holds only `end` from
# there on. Stop as soon as all rows have ended, or after `limit` steps.


# %% role="starter"
def write(choose, tokens, end, limit):
    start = tokens.shape[1]
    for _ in range(limit):
        new = choose(tokens)
        tokens = torch.cat([tokens, new[:, None]], dim=1)
        if (new == end).all():
            break
    return tokens[:, start:]


# %% role="solution"
def write(choose, tokens, end, limit):
    start = tokens.shape[1]
    ended = torch.zeros_like(tokens[:, 0], dtype=torch.bool)
    for _ in range(limit):
        new = choose(tokens).masked_fill(ended, end)
        tokens = torch.cat([tokens, new[:, None]], dim=1)
        ended |= new == end  # rows end at different steps, so this has to be remembered
        if ended.all():
            break
    return tokens[:, start:]


# %% role="try"
countdowns = torch.tensor([[2], [4]])
write(lambda so_far: (so_far[:, -1] - 1) % 9, countdowns, 0, 8)  # should be 1 0 0 0 and 3 2 1 0

# %% role="check"
check("finished-answers-keep-talking", write)

# %% [markdown]
# Sometimes the signal is a phrase. Ask a model to continue a page of questions and answers, and after its answer it will
# gladly make up your next question too. So you stop it when it begins to.

# %% [markdown] case="stop-phrase-works-only-sometimes"
# > *“I stop at ‘User:’, and mostly that works. But every so often the model carries on, and chats with itself. The phrase
# > is right there in the output.”*
#
# `read_until(pieces, stop)` takes an iterator that gives the text of one new token at a time, and a phrase that is not empty.
# Return all the text before the phrase first appears, or all of it if the phrase never does. Each piece costs a pass through
# the model, so take no more than you need.


# %% role="starter"
def read_until(pieces, stop):
    text = ""
    for piece in pieces:
        if stop in piece:
            return text + piece.partition(stop)[0]
        text += piece
    return text


# %% role="solution"
def read_until(pieces, stop):
    text = ""
    for piece in pieces:
        text += piece
        if stop in text:  # the phrase may span several tokens, and begin or end inside one
            break
    return text.partition(stop)[0]


# %% role="try"
read_until(iter(["Paris", ".", " User", ":", " Thanks"]), "User:")  # should be 'Paris. '

# %% role="check"
check("stop-phrase-works-only-sometimes", read_until)

# %% [markdown]
# ## Many prompts at once
#
# One token of one text is too little work to keep a processor busy, so prompts are served in batches. They differ in length,
# and a tensor's rows cannot. In training we padded on the right. Does that padding disturb the real tokens?

# %%
short, long = to_tokens("Dr. Wats"), to_tokens("It was Sherlock Holm")
on_the_right = pad_sequence([short, long], batch_first=True)
for row in on_the_right:
    print(to_text(row).replace("\n", "·"))
alone = gpt(short[None])[0]
print(f"largest change: {(gpt(on_the_right)[0, :8] - alone).abs().max():.4f}")

# %% [markdown] case="only-longest-prompt-makes-sense"
# > *“Our autocomplete suggests one token for each user. In a batch, whoever has typed most gets a good suggestion. The others
# > all get the start of a new paragraph.”*
#
# `next_logits(model, prompts)` takes a GPT, and a list of token vectors that are not empty and may hold any token. With one
# call of the model, return the logits of the token that follows each prompt, `(batch, vocabulary)`, as it would get them alone.


# %% role="starter"
def next_logits(model, prompts):
    tokens = pad_sequence(prompts, batch_first=True)
    return model(tokens)[:, -1]


# %% role="solution"
def next_logits(model, prompts):
    tokens = pad_sequence(prompts, batch_first=True)
    ends = [len(prompt) - 1 for prompt in prompts]  # the last column is padding in all but one row
    return model(tokens)[range(len(prompts)), ends]


# %% role="try"
typed = [to_tokens("said Mr. Holme"), to_tokens("It was Sherlock Holm")]
to_text(next_logits(gpt, typed).argmax(dim=1))  # should be 's' and 'e'

# %% role="check"
check("only-longest-prompt-makes-sense", next_logits)

# %% [markdown]
# To go on for many steps, we want every row to end in the last column, so that new tokens are simply one more column. So
# generation pads **on the left**. But now the padding comes *before* the real tokens, and a causal mask lets them read it.
#
# Our GPT was built for this. `model(tokens, positions=..., attend=...)` lets the caller number the tokens, and bring a function
# `attend(layer, queries, keys, values)` that each block uses in place of its own attention.

# %%
on_the_left = pad_sequence([short, long], batch_first=True, padding_side="left")
for row in on_the_left:
    print(to_text(row).replace("\n", "·"))
print(f"largest change: {(gpt(on_the_left)[0, -8:] - alone).abs().max():.4f}")

# %% [markdown] case="masked-padding-still-changes-scores"
# > *“I pad on the left, and I mask the padding. I have checked that mask three times. A short prompt still scores differently,
# > depending on what it is batched with.”*
#
# `padded_logits(model, tokens, real)` takes tokens `(batch, time)` that are padded on the left, and a `bool` tensor of that shape
# which is true at the real ones. With one call of the model, return logits `(batch, time, vocabulary)`. At the real tokens they
# should be those that each prompt gets alone. At the padding they do not matter.


# %% role="starter"
def padded_logits(model, tokens, real):
    causal = real.new_ones(real.shape[1], real.shape[1]).tril()
    mask = causal & real[:, None, None, :]  # (batch, 1, query, key)

    def attend(layer, queries, keys, values):
        return F.scaled_dot_product_attention(queries, keys, values, attn_mask=mask)

    return model(tokens, attend=attend)


# %% role="solution"
def padded_logits(model, tokens, real):
    causal = real.new_ones(real.shape[1], real.shape[1]).tril()
    mask = causal & real[:, None, None, :]  # (batch, 1, query, key)

    def attend(layer, queries, keys, values):
        return F.scaled_dot_product_attention(queries, keys, values, attn_mask=mask)

    positions = (real.cumsum(dim=1) - 1).clamp(min=0)  # each prompt's first real token is at 0
    return model(tokens, positions=positions, attend=attend)


# %% role="try"
bare = to_tokens("Watson")[None]
with_gap = padded_logits(gpt, F.pad(bare, (9, 0)), F.pad(bare >= 0, (9, 0)))
(with_gap[:, 9:] - gpt(bare)).abs().max().item()  # should be under 0.001

# %% role="check"
check("masked-padding-still-changes-scores", padded_logits)

# %% [markdown]
# ## The key-value cache
#
# Our loop sends the whole text through the model at every step, and uses only the last place. Yet in a causal model, nothing
# about an earlier token ever changes. A new token needs just two things from the earlier ones: their keys and their values, in
# each layer. Keep those, and only the new token has to go through.

# %%
draw_work(prompt=6, steps=12)

# %% [markdown]
# Dark squares are worked out, and pale ones are remembered. Without a cache the number of dark squares grows with the square of
# the length. Here is a cache in a few lines, fed one token at a time. We hold it to the plain pass.

# %%
remembered = {}


def attend_and_keep(layer, queries, keys, values):
    if layer in remembered:
        keys = torch.cat([remembered[layer][0], keys], dim=2)
        values = torch.cat([remembered[layer][1], values], dim=2)
    remembered[layer] = keys, values
    return F.scaled_dot_product_attention(queries, keys, values)


for name, stride in [("positions that go on", 1), ("positions left at 0", 0)]:
    remembered.clear()
    for place, token in enumerate(long):
        at = torch.tensor([[stride * place]])
        newest = gpt(token.view(1, 1), positions=at, attend=attend_and_keep)
    print(f"{name:21} largest change: {(newest[0, 0] - gpt(long[None])[0, -1]).abs().max():.4f}")
print("keys in layer 0:", tuple(remembered[0][0].shape), "as (batch, heads, time, share)")

# %% [markdown]
# The model sees a single token, so it cannot know how far along it is unless we tell it. And the time that we save is paid for in
# memory: two vectors for each token in each layer, for every text that is being written.
#
# A prompt is known in advance, so it would be a waste to feed it token by token. It goes through in one piece, or in a few.

# %% [markdown] case="cached-model-forgets-the-prompt"
# > *“The first new token is right. From the second on, the model seems to have read nothing but the prompt's first letter. It is
# > the same attention call that I trained with.”*
#
# `attend_newest(queries, keys, values)` takes tensors `(batch, heads, time, share)`. The keys and values are those of the whole
# text so far. The queries are those of its newest tokens only: one, several or all. Return what causal attention over the whole
# text gives for those tokens.


# %% role="starter"
def attend_newest(queries, keys, values):
    return F.scaled_dot_product_attention(queries, keys, values, is_causal=True)


# %% role="solution"
def attend_newest(queries, keys, values):
    new, total = queries.shape[2], keys.shape[2]
    # these queries are the last rows of the triangle, and is_causal takes them for the first
    mask = torch.ones(new, total, dtype=torch.bool, device=keys.device).tril(total - new)
    return F.scaled_dot_product_attention(queries, keys, values, attn_mask=mask)


# %% role="try"
level, one_hot = torch.zeros(1, 1, 5, 5), torch.eye(5)[None, None]  # the output shows the weights
attend_newest(level[:, :, -2:], level, one_hot)[0, 0]  # should be four of 0.25, then five of 0.2

# %% role="check"
check("cached-model-forgets-the-prompt", attend_newest)

# %% [markdown]
# A cache can save more still. A service often puts the same long instructions before every user's request. Their keys and values
# are the same each time, so they can be worked out once, when the service starts.

# %% [markdown] case="second-answer-remembers-the-first"
# > *“The first request after a restart is answered well. Later answers drift towards what other people have asked, and in the
# > end I get an `IndexError`.”*
#
# `logits_after(model, opening, request)` takes a GPT, the cache of the instructions, and a vector of tokens. `opening` maps each
# layer's number to its `(keys, values)`, and serves every request. Return the logits of the token that follows the instructions and
# this request, as a vector.


# %% role="starter"
def logits_after(model, opening, request):
    cache = opening

    def attend(layer, queries, keys, values):
        old_keys, old_values = cache[layer]
        cache[layer] = torch.cat([old_keys, keys], dim=2), torch.cat([old_values, values], dim=2)
        return F.scaled_dot_product_attention(queries, *cache[layer])

    for token in request:
        position = request.new_tensor([[cache[0][0].shape[2]]])
        logits = model(token.view(1, 1), positions=position, attend=attend)
    return logits[0, 0]


# %% role="solution"
def logits_after(model, opening, request):
    cache = dict(opening)  # this request's own; the tensors can be shared, since cat makes new ones

    def attend(layer, queries, keys, values):
        old_keys, old_values = cache[layer]
        cache[layer] = torch.cat([old_keys, keys], dim=2), torch.cat([old_values, values], dim=2)
        return F.scaled_dot_product_attention(queries, *cache[layer])

    for token in request:
        position = request.new_tensor([[cache[0][0].shape[2]]])
        logits = model(token.view(1, 1), positions=position, attend=attend)
    return logits[0, 0]


# %% role="try"
instructions = {}


def note_down(layer, queries, keys, values):
    instructions[layer] = keys, values
    return F.scaled_dot_product_attention(queries, keys, values, is_causal=True)


gpt(to_tokens("Holmes said: ")[None], attend=note_down)
[logits_after(gpt, instructions, to_tokens("I am")).max() for _ in range(3)]  # should be the same

# %% role="check"
check("second-answer-remembers-the-first", logits_after)

# %% [markdown] case="build-generate"
# Put the chapter together. `generate(model, prompts, max_new, end, temperature=1.0, top_p=1.0)` continues a list of prompts by up
# to `max_new` tokens each. It returns a list of Python integers for each prompt: its new tokens alone.
#
# `model` is a GPT in evaluation mode, called as `model(tokens, positions=..., attend=...)`. Use nothing else of it. The prompts are
# `int64` vectors, on the model's device. They are not empty, may hold any token, and leave room in the context for `max_new`, which is at least 1.
#
# 1. **Greedy.** At temperature 0, each new token is the likeliest. No graph is recorded.
# 2. **Batch.** The prompts go through the model together, padded on the left. Each gets the logits that it would get alone.
# 3. **End.** A row is over when it writes `end`, which is left out of the result. Once all are over, the model is not called again.
# 4. **Temperature.** Above 0, each row draws its own token, at that temperature.
# 5. **Top-p.** After the temperature, only the fewest of the likeliest tokens whose total reaches `top_p` can be drawn.
# 6. **Cache.** The first call of the model takes the whole prompts. Each later call takes one column, the newest tokens. Nothing is
#    left over from one `generate` to the next.
#
# This cell has to stand alone, so copy what you need from your answers above. The check ticks these off in order, so run it after each.


# %% role="starter"
def generate(model, prompts, max_new, end, temperature=1.0, top_p=1.0):
    """Return the new tokens of each prompt, as a list of lists of integers."""
    raise NotImplementedError


# %% role="solution"
def pick_tokens(logits, temperature, top_p):
    if temperature == 0:
        return logits.argmax(dim=1, keepdim=True)
    ordered, order = (logits / temperature).softmax(dim=1).sort(dim=1, descending=True)
    ordered = ordered.masked_fill(ordered.cumsum(dim=1) - ordered >= top_p, 0)
    return order.gather(1, torch.multinomial(ordered, 1))


@torch.no_grad()
def generate(model, prompts, max_new, end, temperature=1.0, top_p=1.0):
    """Return the new tokens of each prompt, as a list of lists of integers."""
    tokens = pad_sequence(prompts, batch_first=True, padding_side="left")
    ones = [torch.ones_like(prompt, dtype=torch.bool) for prompt in prompts]
    real = pad_sequence(ones, batch_first=True, padding_side="left")  # covers the cache too
    cache = {}

    def attend(layer, queries, keys, values):
        if layer in cache:
            keys = torch.cat([cache[layer][0], keys], dim=2)
            values = torch.cat([cache[layer][1], values], dim=2)
        cache[layer] = keys, values
        new, total = queries.shape[2], keys.shape[2]
        mask = real.new_ones(new, total).tril(total - new) & real[:, None, None, :]
        return F.scaled_dot_product_attention(queries, keys, values, attn_mask=mask)

    written, ended = [], torch.zeros_like(real[:, :1])
    while len(written) < max_new and not ended.all():
        positions = (real.cumsum(dim=1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        logits = model(tokens, positions=positions, attend=attend)[:, -1]
        tokens = pick_tokens(logits, temperature, top_p)  # (batch, 1): all that the next call needs
        written.append(tokens)
        ended |= tokens == end
        real = F.pad(real, (0, 1), value=True)
    rows = torch.cat(written, dim=1).tolist()
    return [row[: row.index(end)] if end in row else row for row in rows]


# %% role="try"
with once_written():
    names = [to_tokens("It was Sherlock Ho"), to_tokens("Mr. Holm")]
    for ending in generate(gpt, names, max_new=4, end=END, temperature=0):
        print(to_text(ending))  # should be 'lmes', and then start with 'es'

# %% role="check"
check("build-generate", generate)

# %% [markdown] role="use"
# Put it to work, on four prompts at once. Each row stops at the end of its paragraph, or at the limit. Try other settings, and
# prompts of your own.

# %% role="use"
beginnings = ['"My dear Watson, ', '"Is it ', "The door ", "Sherlock Holmes sat "]
with once_written():
    torch.manual_seed(0)
    endings = generate(gpt, [to_tokens(each) for each in beginnings], 100, END, 0.8, top_p=0.9)
    for beginning, ending in zip(beginnings, endings, strict=True):
        print(beginning + to_text(ending))

# %% [markdown] role="use"
# ## Lab: real weights in your own GPT
#
# Nothing in your two builds depends on the model's being small. **DistilGPT2** is a published GPT-2
# with six blocks and 82 million parameters. This lab loads its weights into the `GPT` that you
# wrote in chapter 19, compares the logits with those of `transformers`, a library of published
# models, and lets it write through your `generate`. `from_gpt2` only renames the weights, and
# transposes those of the linear layers, which GPT-2 stores the other way round.
#
# The lab is optional. It downloads about 355 MB, once, and then takes under a minute and about 1.5 GB of memory. Save chapter 19's notebook
# first, since your `GPT` is read from that file.


# %% role="use"
@lab(run=False)  # change to True, and run this cell
def distilgpt2():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    generate(gpt, [to_tokens("a")], 1, END)  # before the download: is it written?
    tokeniser = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    reference = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    your_gpt, _ = earlier_answer("build-gpt")
    yours = your_gpt(**DISTILGPT2).eval()
    yours.load_state_dict(from_gpt2(reference.state_dict()))

    texts = ["Sherlock Holmes lit his pipe and said,", "The best way to learn is", "In 1892,"]
    prompts = [torch.tensor(tokeniser.encode(text)) for text in texts]
    print("tokens:", [tokeniser.decode(token) for token in prompts[0]])
    with torch.no_grad():
        gap = yours(prompts[0][None]) - reference(prompts[0][None]).logits
    print(f"largest difference from the reference's logits: {gap.abs().max():.5f}")

    end = tokeniser.eos_token_id
    for prompt, row in zip(prompts, generate(yours, prompts, 20, end, 0), strict=True):
        settings = {"max_new_tokens": 20, "do_sample": False, "pad_token_id": end}
        theirs = reference.generate(prompt[None], attention_mask=prompt[None] >= 0, **settings)
        agrees = row == [token for token in theirs[0, len(prompt) :].tolist() if token != end]
        print("your greedy tokens, in a batch, are the reference's:", agrees)

    torch.manual_seed(0)
    for text, row in zip(texts, generate(yours, prompts, 40, end, 0.8, 0.9), strict=True):
        print(f"\n{text}{tokeniser.decode(row)}")


# %% [markdown] role="use"
# A difference of under 0.001 is rounding, and you should see `True` three times. The weights are somebody else's, but the model and the loop
# are yours. DistilGPT2 learnt from web pages, and writes what sounds likely, whether or not it is true or kind.

# %% [markdown]
# ## Recap
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | the temperature does nothing | probabilities are divided | divide the logits |
# | top-k writes the first few tokens | a rank is taken for a token | look it up in `indices` |
# | top-p gives NaN | the token that reaches `p` is dropped | compare the total *before* each token |
# | a penalty causes repeats | negative logits are divided | multiply those |
# | answers run on in a batch | the loop forgets who has ended | a flag for each row |
# | a stop phrase is missed | it spans several tokens | search the text |
# | only the longest prompt works | the last column is padding | read each row's end, or pad on the left |
# | masked padding changes the logits | positions count it | number the real tokens |
# | the cache changes the text | positions start again at 0 | go on from the tokens so far |
# | a cached model forgets the prompt | `is_causal` starts at the top left | shift the triangle |
# | answers depend on earlier requests | one cache serves them all | a cache for each request |
#
# </details>
#
# Read more: [`torch.multinomial`](https://docs.pytorch.org/docs/stable/generated/torch.multinomial.html) and
# [fused attention](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.scaled_dot_product_attention.html).
#
# **Next:** [21 · Fine-tuning](21_finetuning.ipynb), where a trained model learns something new.
