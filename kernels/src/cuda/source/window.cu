// Sliding windows over [images, height, width, channels]. Each thread makes a PACK of channels of the result.
// Columns are [images, windows, taps, channels] if the CHANNELS_ARE_LAST. Otherwise each channel counts as an image,
// and they are [images, taps, windows].
struct Sizes { u64 image, kernel, stride, padding, dilation, output; };

struct Side {
    index image, kernel, stride, padding, dilation, output;

    INLINE Side(const Sizes& s)
        : image(s.image), kernel(s.kernel), stride(s.stride), padding(s.padding), dilation(s.dilation), output(s.output) {}

    // The pixel under a tap of a window. In the padding it wraps round, and so is not below `image`.
    INLINE index pixel(index window, index tap) const { return window * stride + tap * dilation - padding; }

    // The window that has this tap on this pixel, or `output` if there is none.
    INLINE index window(index pixel, index tap) const {
        if (pixel + padding < tap * dilation) return output;
        index corner = pixel + padding - tap * dilation;
        return corner % stride == 0 ? min(corner / stride, output) : output;
    }
};

struct Window { Sizes down, across; };

#define EACH_CHANNEL(c) _Pragma("unroll") for (int c = 0; c < PACK; c++)

KERNEL NAME(const In* __restrict__ from, Out* __restrict__ to, Pixel* __restrict__ pixels, u64 total, u64 channel_count,
            Window window) {
    index i = ((index)blockIdx.x * blockDim.x + threadIdx.x) * PACK;
    if (i >= (index)total) return;
    Side y(window.down), x(window.across);
    index channels = CHANNELS_ARE_LAST ? channel_count : 1, channel = i % channels, rest = i / channels;
    index taps = y.kernel * x.kernel, windows = y.output * x.output;
    auto read = [&](index position) { return load<PACK>(from + (position * channels + channel), PACK); };
    Pack<Out, PACK> result = {};
#if UNFOLD
    index tap = CHANNELS_ARE_LAST ? rest % taps : rest / windows % taps;
    index number = CHANNELS_ARE_LAST ? rest / taps % windows : rest % windows, image = rest / taps / windows;
    index top = y.pixel(number / x.output, tap / x.kernel), left = x.pixel(number % x.output, tap % x.kernel);
    if (top < y.image && left < x.image) result = read((image * y.image + top) * x.image + left);
#elif MAX_POOL
    index column = rest % x.output, row = rest / x.output % y.output, image = rest / windows;
    Pack<Pixel, PACK> found;
    bool is_first = true;
    for (index tap_row = 0; tap_row < y.kernel; tap_row++) {
        for (index tap_column = 0; tap_column < x.kernel; tap_column++) {
            index top = y.pixel(row, tap_row), left = x.pixel(column, tap_column);
            if (top >= y.image || left >= x.image) continue;
            auto values = read((image * y.image + top) * x.image + left);
            EACH_CHANNEL(c) if (is_first || beats<true>(widen(values.at[c]), widen(result.at[c]))) {
                result.at[c] = values.at[c], found.at[c] = top * x.image + left;
            }
            is_first = false;
        }
    }
    store(pixels + i, found, PACK);
#else
    // Each pixel sums over the windows that cover it: their taps in a FOLD, and otherwise the gradients of those whose
    // maximum it was.
    index left = rest % x.image, top = rest / x.image % y.image, image = rest / x.image / y.image;
    decltype(widen(In{})) sums[PACK] = {};
    for (index tap_row = 0; tap_row < y.kernel; tap_row++) {
        index row = y.window(top, tap_row);
        for (index tap_column = 0; tap_column < x.kernel && row < y.output; tap_column++) {
            index column = x.window(left, tap_column), tap = tap_row * x.kernel + tap_column;
            if (column == x.output) continue;
            index number = row * x.output + column, position = image * windows + number;
#if FOLD
            auto terms = read(CHANNELS_ARE_LAST ? position * taps + tap : (image * taps + tap) * windows + number);
            EACH_CHANNEL(c) sums[c] += widen(terms.at[c]);
#else
            auto terms = read(position);
            auto found = load<PACK>(pixels + (position * channels + channel), PACK);
            EACH_CHANNEL(c) if (found.at[c] == top * x.image + left) sums[c] += widen(terms.at[c]);
#endif
        }
    }
    EACH_CHANNEL(c) put(result.at[c], sums[c]);
#endif
    store(to + i, result, PACK);
}
