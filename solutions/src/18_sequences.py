# %% [markdown]
# # 18 · Sequences
#
# > *“On ten years of history the forecast was almost perfect. It has been live for a month, and it is worse than
# > saying that next week will be like this one.”*
#
# Text, sound and measurements come in an order, and in different lengths. That makes two new ways to be wrong with
# no error: a model reads something that is **not there**, the padding, or something that is **not there yet**, the
# future. One test finds both. Change what should not matter, and see whether the result moves.
#
# By the end of this chapter you will be able to
#
# - run recurrent layers on padded batches, and take the right state out of them;
# - train on a long stream, and train a decoder with teacher forcing;
# - test a forecast without letting it see the future.
#
# You need the chapters up to [05 · Training](05_training.ipynb). Allow **3 hours**, with a break
# before “A stream without an end”.

# %% role="setup"
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from torchclinic import check, explain, get_device, hint, progress, solution, starter
from torchclinic.lessons import once_written, show_error
from torchclinic.lessons.data import (
    LANGUAGES,
    PAD,
    VOCABULARY,
    encode_batch,
    load_co2,
    load_phrases,
)
from torchclinic.lessons.sequences import draw_co2, draw_drift, draw_packing, draw_reach

torch.manual_seed(0)
device = get_device()

# %% [markdown]
# ## A loop with a memory
#
# A **recurrent** layer reads one step at a time. It keeps a vector, the **hidden state**, and makes each new state
# from the old one and the next input, always with the same weights. That is all there is to `nn.RNN`:

# %%
plain = nn.RNN(input_size=3, hidden_size=4, batch_first=True)
signal = torch.randn(2, 5, 3)  # (batch, time, features)

memory = torch.zeros(2, 4)  # (batch, hidden)
for now in signal.unbind(dim=1):
    news = F.linear(now, plain.weight_ih_l0, plain.bias_ih_l0)
    memory = torch.tanh(news + F.linear(memory, plain.weight_hh_l0, plain.bias_hh_l0))

print("the same as nn.RNN:", torch.allclose(memory, plain(signal)[0][:, -1], atol=1e-6))

# %% [markdown]
# To learn from something 50 steps back, a gradient must go back through that matrix and that `tanh`
# 50 times. An **LSTM** gives it an easier road. Beside `h` it keeps a **cell state** `c`, which is
# only scaled and added to: `c = forget * c + write * candidate`. The factors are **gates**, numbers
# from 0 to 1 that it computes at each step. A **GRU**, which you glimpsed in chapter 03, is a
# smaller design on the same idea, with `h` alone. How far back does a gradient reach in each?

# %%
readers = {"RNN": nn.RNN(8, 32), "LSTM": nn.LSTM(8, 32), "LSTM, forget gate open": nn.LSTM(8, 32)}
with torch.no_grad():
    readers["LSTM, forget gate open"].bias_hh_l0[32:64] = 3.0  # the second of four gates

reach = {}
for name, reader in readers.items():
    noise = torch.randn(60, 16, 8, requires_grad=True)  # time comes first, unless batch_first=True
    reader(noise)[0][-1].sum().backward()
    reach[name] = noise.grad.norm(dim=(1, 2))
draw_reach(reach)

# %% [markdown]
# A new LSTM forgets nearly as fast as the plain layer, because its forget gate starts near a half. The difference is
# that it *can* open the gate, and then the gradient arrives almost whole.
#
# ## What comes out
#
# A layer returns two things: the **outputs**, which are the top layer's `h` at every step, and the **final state** of
# every layer. Here are 2 layers, 5 rows, 7 steps and 4 hidden units. Which shapes do you expect?

# %%
stack = nn.LSTM(3, 4, num_layers=2, batch_first=True)
every_step, (final_h, final_c) = stack(torch.randn(5, 7, 3))
print(
    "outputs:", tuple(every_step.shape), "  h:", tuple(final_h.shape), "  c:", tuple(final_c.shape)
)
for level in range(2):
    print(f"h[{level}] is the last output:", torch.equal(final_h[level], every_step[:, -1]))

# %% [markdown]
# `batch_first` does not apply to states, and they list the layers from the bottom up. Much code says `h[0]`, which is
# right only until somebody adds a layer. A state can also go *in*, as the second argument. Without one the layer
# starts from zeros. On a GPU, a state that goes in must be contiguous.

# %% [markdown] case="identical-rows-get-different-outputs"
# > *“I let the model learn its first state. With one layer that worked. With two, the same sentence gets different
# > outputs in different rows of a batch.”*
#
# `run_from(gru, start, x)` takes a `batch_first` GRU, a trainable `start` of shape `(layers, hidden)`, and `x` of shape
# `(batch, time, features)`. In every row, layer `i` should begin with `start[i]`. Return the outputs.


# %% role="starter"
def run_from(gru, start, x):
    state = start.repeat(len(x), 1).view(gru.num_layers, len(x), gru.hidden_size)
    return gru(x, state)[0]


# %% role="solution"
def run_from(gru, start, x):
    state = start[:, None].repeat(1, len(x), 1)  # (layers, batch, hidden), each axis in its place
    return gru(x, state)[0]


# %% role="try"
triplets = run_from(nn.GRU(1, 3, 2, batch_first=True), torch.randn(2, 3), torch.ones(3, 4, 1))
triplets[:, 0]  # should be three equal rows

# %% role="check"
check("identical-rows-get-different-outputs", run_from)

# %% [markdown]
# ## Padding is input too
#
# We go back to the phrases of chapter 03, whose `PAD` token has a vector of zeros. Attention needed
# a mask for it, and a recurrent layer takes none. Does the state stand still on zeros?

# %%
letters = nn.Embedding(VOCABULARY, 8, padding_idx=PAD)
pair = encode_batch(["red fox", "a much longer phrase"])
draw_drift(nn.LSTM(8, 6, batch_first=True)(letters(pair))[0][0], "red fox")

# %% [markdown]
# It does not. The biases and the state itself keep the layer moving, towards a resting point that is the same
# whatever the phrase was.

# %% [markdown] case="short-phrases-score-worst"
# > *“My classifier is good on long phrases and close to guessing on short ones. When I try a short one by itself, I
# > get another answer than in the batch.”*
#
# `summarise(lstm, x, lengths)` takes a `batch_first` LSTM with one direction and any number of layers, `x` of shape
# `(batch, time, features)`, and a CPU tensor of lengths, each at least 1, in no order. After its length, a row is padding.
# Return `(batch, hidden)`: the top layer's `h` when it has read each row's real steps. The LSTM is trained through it.


# %% role="starter"
def summarise(lstm, x, lengths):
    is_real = torch.arange(x.shape[1]) < lengths[:, None]
    outputs, _ = lstm(x * is_real[..., None].to(x.device))
    return outputs[:, -1]


# %% role="solution"
def summarise(lstm, x, lengths):
    outputs, _ = lstm(x)  # at a row's last real step, the padding is still to come
    return outputs[torch.arange(len(x)), lengths - 1]


# %% role="try"
small, row = nn.LSTM(2, 3, batch_first=True), torch.randn(1, 9, 2)
print("padded:", summarise(small, row, torch.tensor([2])).detach())
print("alone: ", summarise(small, row[:, :2], torch.tensor([2])).detach())  # should be the same

# %% role="check"
check("short-phrases-score-worst", summarise)

# %% [markdown]
# ## Packing
#
# A **packed sequence** leaves the padding out altogether. It holds the first step of every row, then the second step
# of every row that has one, and so on. The layer works on a batch that shrinks as rows end.

# %%
animals = ["owl", "hedgehog", "otter"]
animal_tokens = encode_batch(animals)
animal_lengths = (animal_tokens != PAD).sum(dim=1)  # these stay on the CPU, even with a GPU
with show_error():
    pack_padded_sequence(animal_tokens, animal_lengths, batch_first=True)

# %% [markdown]
# The rows must be longest first. With `enforce_sorted=False` torch sorts them for you, and restores your order in
# the final state and when you unpack.

# %%
parcel = pack_padded_sequence(animal_tokens, animal_lengths, batch_first=True, enforce_sorted=False)
draw_packing(animals, parcel.batch_sizes)
print(
    "there and back:", torch.equal(pad_packed_sequence(parcel, batch_first=True)[0], animal_tokens)
)

# %% [markdown] case="outputs-shorter-than-their-labels"
# > *“My tagger gives a label to each letter. Since I split each batch into smaller pieces, the loss fails on most
# > pieces, with sizes that do not match. It never fails on the whole batch.”*
#
# `read_steps(lstm, x, lengths)` takes the same kind of arguments as `summarise`, but the LSTM may have two directions.
# Return its outputs, with the batch and time sizes of `x`, and zeros at the padding. Padding must affect no output.


# %% role="starter"
def read_steps(lstm, x, lengths):
    packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    outputs, _ = pad_packed_sequence(lstm(packed)[0], batch_first=True)
    return outputs


# %% role="solution"
def read_steps(lstm, x, lengths):
    packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    # the packed data has forgotten how wide x was
    outputs, _ = pad_packed_sequence(lstm(packed)[0], batch_first=True, total_length=x.shape[1])
    return outputs


# %% role="try"
tagged = read_steps(nn.LSTM(2, 3, batch_first=True), torch.randn(2, 9, 2), torch.tensor([4, 6]))
tagged.shape  # should be (2, 9, 3)

# %% role="check"
check("outputs-shorter-than-their-labels", read_steps)

# %% [markdown]
# ## Reading both ways
#
# When the whole sequence is there from the start, `bidirectional=True` adds a second reader, with its own weights,
# that goes from right to left. At each position the output is the forward `h` followed by the reverse `h`. The final
# state has two entries for each layer, forward first. Can we still do without packing?

# %%
two_way = nn.LSTM(8, 2, batch_first=True, bidirectional=True)
with torch.no_grad():
    print("first letter of “owl”, alone: ", two_way(letters(animal_tokens[:1, :3]))[0][0, 0])
    print("first letter of “owl”, padded:", two_way(letters(animal_tokens))[0][0, 0])

# %% [markdown]
# The forward half is safe. The reverse half has read the padding *first*, so it is spoiled at the real positions too.

# %% [markdown] case="second-direction-adds-nothing"
# > *“I made the LSTM bidirectional, and I do pack. It has twice the weights, takes twice as long, and scores what it
# > did before.”*
#
# `both_ways(lstm, x, lengths)` takes the same kind of arguments again, with a bidirectional LSTM of any depth. Return
# `(batch, 2 * hidden)`: the top layer's forward `h` and then its reverse `h`, each when it has read all of the row's
# real steps.


# %% role="starter"
def both_ways(lstm, x, lengths):
    packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    outputs, _ = pad_packed_sequence(lstm(packed)[0], batch_first=True)
    return outputs[torch.arange(len(x)), lengths - 1]


# %% role="solution"
def both_ways(lstm, x, lengths):
    packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    _, (h, _) = lstm(packed)  # each direction's state, at the end where it finished
    return torch.cat([h[-2], h[-1]], dim=1)


# %% role="try"
twins = torch.tensor([[5.0, 1, 1], [-5.0, 1, 1]])[..., None]  # they differ in their first step
there_and_back = nn.LSTM(1, 2, batch_first=True, bidirectional=True)
both_ways(there_and_back, twins, torch.tensor([3, 3]))  # the rows should differ in every column

# %% role="check"
check("second-direction-adds-nothing", both_ways)

# %% [markdown]
# ## A stream without an end
#
# A year of sensor readings is too long for one backward pass, which keeps something from every step. So we cut it
# into **chunks**. The state is all that a layer knows of the past, so reading in chunks can be exact:

# %%
stream = torch.randn(5, 40, 3)
with torch.no_grad():
    at_once = stack(stream)[0][:, 20:]
    halfway = stack(stream[:, :20])[1]
    for name, given in [("with the state", halfway), ("from zeros", None)]:
        gap = (stack(stream[:, 20:], given)[0] - at_once).abs().max()
        print(f"second half {name}: off by {gap:.4f}")

# %% [markdown]
# This needs row 3 of one chunk to continue row 3 of the chunk before, so such chunks are never
# shuffled. Between unrelated sequences the opposite holds, and the state starts afresh. Chapter 02
# carried a memory along a stream too. What is new in the next case is that an LSTM's state is a
# pair.

# %% [markdown] case="memory-ends-at-every-chunk"
# > *“I got an error about going backward through the graph a second time, and made it go away. Now the error of the
# > predictions has a spike at the start of every chunk.”*
#
# `train_on_stream(lstm, optimizer, chunks)` takes a list of `(x, y)`, consecutive pieces of one stream. For each it makes
# one update, on the mean squared error between the LSTM's outputs and `y`. The stream starts from zeros, and each chunk
# goes on from the state that the last one's forward pass ended in. A gradient stays within its own chunk.


# %% role="starter"
def train_on_stream(lstm, optimizer, chunks):
    state = None
    for x, y in chunks:
        optimizer.zero_grad()
        outputs, state = lstm(x, state)
        F.mse_loss(outputs, y).backward()
        optimizer.step()
        state = None


# %% role="solution"
def train_on_stream(lstm, optimizer, chunks):
    state = None
    for x, y in chunks:
        optimizer.zero_grad()
        outputs, (h, c) = lstm(x, state)
        F.mse_loss(outputs, y).backward()
        optimizer.step()
        state = h.detach(), c.detach()  # the values go on, and the graph ends here


# %% role="try"
watched = nn.LSTM(1, 1, batch_first=True)
watched.register_forward_hook(lambda _, inputs, result: print(result[0].detach().flatten()))
steady = [(torch.ones(1, 3, 1), torch.zeros(1, 3, 1))] * 2
# the second line should go on from the first, and not repeat it
train_on_stream(watched, torch.optim.SGD(watched.parameters(), lr=0), steady)

# %% role="check"
check("memory-ends-at-every-chunk", train_on_stream)

# %% [markdown]
# ## Writing, with a teacher
#
# A **decoder** writes a sequence by reading its own last output. Early in training that output is
# nonsense, so we give it the true text to read instead. This is **teacher forcing**. We train a
# small speller that way, and then score it twice: with the teacher, and on its own after four true
# letters. (`.mT` swaps the last two axes, which puts the classes in dimension 1, where the loss
# looks for them.)

# %%
english = [text for text, language in zip(*load_phrases(), strict=True) if language == 0]
spelled = encode_batch([text[:12] for text in english if len(text) >= 12]).to(device)
embed, writer = nn.Embedding(VOCABULARY, 16), nn.GRU(16, 64, batch_first=True)
choose = nn.Linear(64, VOCABULARY)
speller = nn.ModuleList([embed, writer, choose]).to(device)
adam = torch.optim.Adam(speller.parameters(), lr=0.01)
for _ in range(200):
    some = spelled[torch.randint(100, len(spelled), (64,)).to(device)]  # the first 100 are held out
    adam.zero_grad()
    F.cross_entropy(choose(writer(embed(some[:, :-1]))[0]).mT, some[:, 1:]).backward()
    adam.step()

with torch.no_grad():
    taught = choose(writer(embed(spelled[:100, :-1]))[0]).argmax(dim=2)[:, 3:]
    alone = spelled[:100, :4]
    for _ in range(8):
        alone = torch.cat([alone, choose(writer(embed(alone))[0][:, -1:]).argmax(dim=2)], dim=1)
for name, guessed in [("with the teacher", taught), ("on its own", alone[:, 4:])]:
    hits = (guessed == spelled[:100, 4:]).float().mean(dim=0)
    print(f"{name:17}", *(f"{hit:4.0%}" for hit in hits.tolist()))

# %% [markdown]
# Both start level, at the fifth letter. Then the teacher repairs every slip, while on its own the model builds on them.
# So a score with teacher forcing does not tell you how well a model writes. Some recipes prepare it for that, by letting
# it read its own guess at some steps of training.

# %% [markdown] case="decoder-is-perfect-only-in-training"
# > *“With full teacher forcing the loss is almost zero within one epoch. Without the teacher, the model writes one
# > token over and over.”*
#
# `step(token, state)` takes a token for each row, and a state that is `None` at first. It returns logits
# `(batch, vocabulary)` and the next state. `decode(step, first, targets, forced)` should return logits `(batch, time, vocabulary)`,
# whose step `t` is a prediction of `targets[:, t]`. Decoding starts from the tokens `first`. Where `forced[:, t]` is
# true, the target of step `t` stands in for that step's likeliest token, as the text that the decoder goes on from.


# %% role="starter"
def decode(step, first, targets, forced):
    token, state, steps = first, None, []
    for t in range(targets.shape[1]):
        token = torch.where(forced[:, t], targets[:, t], token)
        logits, state = step(token, state)
        steps.append(logits)
        token = logits.argmax(dim=1)
    return torch.stack(steps, dim=1)


# %% role="solution"
def decode(step, first, targets, forced):
    token, state, steps = first, None, []
    for t in range(targets.shape[1]):
        logits, state = step(token, state)
        steps.append(logits)
        # the teacher speaks after the guess, so a target is seen only by later steps
        token = torch.where(forced[:, t], targets[:, t], logits.argmax(dim=1))
    return torch.stack(steps, dim=1)


# %% role="try"
def parrot(token, state):
    return F.one_hot(token, 9).float(), state


wanted = torch.tensor([[4, 7, 2, 8]])
# a model that only copies should get none of these right
decode(parrot, torch.tensor([0]), wanted, wanted > 0).argmax(dim=2) == wanted

# %% role="check"
check("decoder-is-perfect-only-in-training", decode)

# %% [markdown]
# ## The future leaks
#
# Charles Keeling began to measure the carbon dioxide on Mauna Loa in 1958. Like most real records, his has gaps. The
# natural repair is a straight line across each. What does the second week of a gap then know?

# %%
years, ppm = load_co2()
weeks, measured = torch.arange(len(ppm)), ~ppm.isnan()
joined = torch.tensor(np.interp(weeks, weeks[measured], ppm[measured]))
held = ppm[(weeks * measured).cummax(dim=0).values]  # the latest week that has a value
draw_co2(years, ppm, {"last known value": held, "straight line": joined})

# %% [markdown]
# The line looks better, and its slope gives away a measurement that is months in the future. Holding the last value
# uses only what was known. Ask this of every step that prepares a series, be it filling, smoothing or scaling: *could I
# have computed this on that day?*
#
# It holds for the split as well. We cut the record into **windows** with `unfold`: 52 weeks to read, and 26 to predict.
# Our model just finds the most similar training window, and repeats what came next. We test it in two ways.

# %%
spans = held.unfold(0, 52 + 26, 1)  # (windows, 78)
shuffled = spans[torch.randperm(len(spans))]
splits = {
    "at random": (shuffled[:1700], shuffled[1700:]),
    "on later years": (spans[:1700], spans[1700 + 26 :]),
}
for name, (known, unseen) in splits.items():
    nearest = torch.cdist(unseen[:, :52].double(), known[:, :52].double()).argmin(dim=1)
    model_error = (known[nearest, 52:] - unseen[:, 52:]).abs().mean()
    naive_error = (unseen[:, 51:52] - unseen[:, 52:]).abs().mean()
    print(f"tested {name:15} model: {model_error:.1f} ppm off   “no change”: {naive_error:.1f}")

# %% [markdown]
# Here is the complaint from the top of the chapter. After a random split, each test window has a near twin in the
# training set, one week along. In real use it has none, and the level has risen beyond anything seen. Test on later
# times, and always print a naive forecast beside your own.

# %% [markdown] case="back-test-beats-every-live-forecast"
# > *“I split by date, and never shuffle. Still, each time I retrain, the first weeks of the test period come out far
# > better than any live forecast has.”*
#
# `split_windows(series, past, ahead, cut)` takes a vector. A window is `past` values to read, followed by `ahead` targets,
# and one starts at every position. Return `(train, test)`, each `(windows, past + ahead)` and in order of time. `train` has
# every window that was complete before position `cut`. `test` has every window whose targets are all at `cut` or later.
# There is at least one of each.


# %% role="starter"
def split_windows(series, past, ahead, cut):
    windows = series.unfold(0, past + ahead, 1)
    return windows[:cut], windows[cut:]


# %% role="solution"
def split_windows(series, past, ahead, cut):
    # cut the series first, and no training window can reach across; a test window may look back
    before, after = series[:cut], series[cut - past :]
    return before.unfold(0, past + ahead, 1), after.unfold(0, past + ahead, 1)


# %% role="try"
split_windows(torch.arange(11), past=2, ahead=2, cut=6)  # the first should hold nothing above 5

# %% role="check"
check("back-test-beats-every-live-forecast", split_windows)

# %% [markdown]
# A forward LSTM cannot see later steps, and a bidirectional one always does. Convolutions are popular for series too,
# since they do all steps at once. With **dilation** a kernel reads every second or fourth step, so a few layers see far.
# A gradient shows which inputs an output has read:

# %%
for spacing in (1, 2, 4):
    probe = torch.zeros(1, 1, 12, requires_grad=True)
    F.conv1d(probe, torch.ones(1, 1, 3), dilation=spacing)[0, 0, 0].backward()
    print(f"dilation {spacing}:", *("#" if read else "·" for read in probe.grad.flatten()))

# %% [markdown] case="forecast-is-perfect-until-deployed"
# > *“The network predicts the next value at every step, with almost no error, on held-out years too. Only at the very
# > last step is it bad, and live, that is the only one we use.”*
#
# `look_back(x, weight, dilation)` convolves `x`, of shape `(batch, channels, time)`, with a trainable `weight` of shape
# `(out, channels, size)`. Return `(batch, out, time)`. For the output at step `t`, the kernel's last entry lies on step `t`.
# Steps before the series count as zero.


# %% role="starter"
def look_back(x, weight, dilation):
    return F.conv1d(x, weight, padding="same", dilation=dilation)


# %% role="solution"
def look_back(x, weight, dilation):
    reach = (weight.shape[2] - 1) * dilation
    return F.conv1d(F.pad(x, (reach, 0)), weight, dilation=dilation)  # all of it on the left


# %% role="try"
event = torch.tensor([[[0.0, 0, 0, 1, 0, 0, 0]]])
look_back(event, torch.ones(1, 1, 3), 1)  # should be 0 until the event happens

# %% role="check"
check("forecast-is-perfect-until-deployed", look_back)

# %% [markdown]
# ## An LSTM of your own
#
# Sooner or later you will want a step that torch does not have, and then there is no packing to lean on. So write the
# layer once yourself. These are the weights of one direction, for 3 features and 5 hidden units. Each stacks four gates.

# %%
for name, tensor in nn.LSTM(3, 5).named_parameters():
    print(f"{name:13}", tuple(tensor.shape))

# %% [markdown] case="build-bidirectional-lstm"
# Write a bidirectional LSTM of one layer that agrees with `nn.LSTM` on packed input, without torch's LSTM layers or cells.
# One direction's weights are a sequence `(w_ih, w_hh, b_ih, b_hh)`, as above. Leave all arguments unchanged.
#
# 1. **A step.** `lstm_step(x, h, c, weights)` takes `(batch, features)` and two of `(batch, hidden)`, and returns the new
#    `(h, c)`. Add a linear map of `x` and one of `h`, each with its bias, and cut the sum into four equal parts
#    $i, f, g, o$. With $\sigma$ the sigmoid, $c' = \sigma(f)\,c + \sigma(i)\tanh(g)$ and $h' = \sigma(o)\tanh(c')$.
#
# `bilstm(x, lengths, forward, reverse)` takes `(batch, time, features)`, a CPU tensor of lengths from 1 up, and each
# direction's weights. It returns `(outputs, h, c)`, of shapes `(batch, time, 2 * hidden)` and twice `(2, batch, hidden)`.
#
# 2. **Forward.** From a state of zeros, it reads left to right. That gives the first half of each output, `h[0]` and `c[0]`.
# 3. **Reverse.** From zeros, it reads right to left. That gives the second half, at the position just read, `h[1]` and `c[1]`.
# 4. **Padding.** It may hold any finite numbers, and changes no state. The outputs there are zero.
# 5. **Gradients.** They reach `x` and all the weights, through every step.
#
# The check ticks these off in order, so run it after each.


# %% role="starter"
def lstm_step(x, h, c, weights):
    raise NotImplementedError


def bilstm(x, lengths, forward, reverse):
    raise NotImplementedError


# %% role="solution"
def lstm_step(x, h, c, weights):
    w_ih, w_hh, b_ih, b_hh = weights
    i, f, g, o = (F.linear(x, w_ih, b_ih) + F.linear(h, w_hh, b_hh)).chunk(4, dim=1)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


def bilstm(x, lengths, forward, reverse):
    batch, time, _ = x.shape
    is_real = (torch.arange(time)[:, None] < lengths).to(x.device)[..., None]  # (time, batch, 1)

    def read(positions, weights):
        h = c = x.new_zeros(batch, weights[1].shape[1])
        outputs = [None] * time
        for t in positions:
            new_h, new_c = lstm_step(x[:, t], h, c, weights)
            h = torch.where(is_real[t], new_h, h)  # on padding, a row keeps its state
            c = torch.where(is_real[t], new_c, c)
            outputs[t] = h * is_real[t]
        return torch.stack(outputs, dim=1), h, c

    sides = read(range(time), forward), read(reversed(range(time)), reverse)
    outputs, h, c = zip(*sides, strict=True)
    return torch.cat(outputs, dim=2), torch.stack(h), torch.stack(c)


# %% role="try"
torchs, lone = nn.LSTM(2, 3, batch_first=True, bidirectional=True), torch.randn(1, 6, 2)
with once_written(), torch.no_grad():
    print(bilstm(lone, torch.tensor([4]), *torchs.all_weights)[1].flatten())
    print(torchs(lone[:, :4])[1][0].flatten())  # should be the same

# %% role="check"
check("build-bidirectional-lstm", (lstm_step, bilstm))

# %% [markdown] role="use"
# Put it to work. Your layer learns to tell five languages apart. The `nn.LSTM` here only holds the weights, until the
# last lines, where torch runs what you have trained.

# %% role="use"
texts, languages = load_phrases()
test_texts, test_languages = load_phrases("test")
torch.manual_seed(0)
table, verdict = nn.Embedding(VOCABULARY, 16), nn.Linear(64, len(LANGUAGES))
holder = nn.LSTM(16, 32, batch_first=True, bidirectional=True)
trainer = torch.optim.Adam(nn.ModuleList([table, holder, verdict]).to(device).parameters(), lr=0.02)


def embedded(phrases):
    tokens = encode_batch(phrases)
    return table(tokens.to(device)), (tokens != PAD).sum(dim=1)


with once_written():
    for _ in range(200):
        rows = torch.randint(len(texts), (64,))
        ends = bilstm(*embedded([texts[i] for i in rows]), *holder.all_weights)[1]
        trainer.zero_grad()
        F.cross_entropy(verdict(torch.cat([*ends], dim=1)), languages[rows].to(device)).backward()
        trainer.step()
    with torch.no_grad():
        vectors, sizes = embedded(test_texts)
        packed_test = pack_padded_sequence(vectors, sizes, batch_first=True, enforce_sorted=False)
        for name, ends in [
            ("yours", bilstm(vectors, sizes, *holder.all_weights)[1]),
            ("nn.LSTM, packed", holder(packed_test)[1][0]),
            ("nn.LSTM, padded", holder(vectors)[1][0]),
        ]:
            said = verdict(torch.cat([*ends], dim=1)).argmax(dim=1).cpu()
            print(f"{name:16} {(said == test_languages).float().mean():.1%}")

# %% [markdown] role="use"
# The first two agree. The third has the very same weights, and reads the padding.

# %% [markdown]
# ## Recap
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | equal rows, different outputs | a state is reshaped into `(layers, batch, hidden)` | repeat along the middle axis |
# | more layers gain nothing | `h[0]` is the bottom layer | `h[-1]` |
# | short sequences score worst | the state runs on through the padding | pick each row's last step, or pack |
# | outputs are shorter than labels | unpacking pads to the longest row | `total_length` |
# | a second direction gains nothing | it is read where it starts | the final state of each direction |
# | errors spike at each chunk | the state is dropped with its graph | detach both parts, and hand them on |
# | a decoder is perfect only in training | it is fed its own target | feed it the previous one |
# | a back-test is too good | filling, scaling or windows cross the cut | cut first, and use only the past |
# | only the last step is bad | a centred kernel reads ahead | pad on the left |
#
# </details>
#
# Read more: [`nn.LSTM`](https://docs.pytorch.org/docs/stable/generated/torch.nn.LSTM.html) and
# [`pack_padded_sequence`](https://docs.pytorch.org/docs/stable/generated/torch.nn.utils.rnn.pack_padded_sequence.html).
#
# **Next:** [19 · Language models](19_language.ipynb), where attention takes the place of the loop.
