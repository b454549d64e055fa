// Vectors of floats where the compiler has them, and else single floats.
#if defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 9)
#define ${NET}_HAS_VECTORS 1
#else
#define ${NET}_HAS_VECTORS 0
#endif
#if ${NET}_HAS_VECTORS && defined(__AVX512F__) && $widest >= 16
#define ${NET}_LANES 16
#elif ${NET}_HAS_VECTORS && defined(__AVX2__) && $widest >= 8
#define ${NET}_LANES 8
#elif ${NET}_HAS_VECTORS && (defined(__SSE2__) || defined(__aarch64__))
#define ${NET}_LANES 4
#else
#define ${NET}_LANES 1
#endif

#ifdef __GNUC__
#define ${NET}_ALIGNED __attribute__((aligned(4 * ${NET}_LANES)))
#else
#define ${NET}_ALIGNED
#endif

// For single numbers. As in elman, NaN passes through each.
static inline float ${net}_max(float a, float b) { return a > b || isnan(a) ? a : b; }
static inline float ${net}_min(float a, float b) { return a < b || isnan(a) ? a : b; }
static inline float ${net}_relu(float x) { return x < 0 ? 0 : x; }
static inline float ${net}_sigmoid(float x) { return 1 / (1 + expf(-x)); }
static inline float ${net}_softplus(float x) { return ${net}_relu(x) + log1pf(expf(-fabsf(x))); }

// A position outside its axis is taken for the nearest, so that nothing is read out of bounds.
static inline int ${net}_position(float x, int size) {
    return x >= 0 ? (x < (float)size ? (int)x : size - 1) : 0;
}

#if ${NET}_LANES > 1
typedef float ${net}_vector __attribute__((vector_size(4 * ${NET}_LANES)));
typedef int ${net}_integers __attribute__((vector_size(4 * ${NET}_LANES)));
#else
typedef float ${net}_vector;
#endif

static inline ${net}_vector ${net}_load(const float *from) {
    ${net}_vector v;
    memcpy(&v, from, sizeof v);
    return v;
}
static inline void ${net}_store(float *to, ${net}_vector v) { memcpy(to, &v, sizeof v); }
static inline ${net}_vector ${net}_all(float x) {
    const ${net}_vector zero = {0};
    return x - zero;
}

#if ${NET}_LANES > 1
static inline ${net}_vector ${net}_where(${net}_integers mask, float x, ${net}_vector other) {
    return (${net}_vector)((mask & (${net}_integers)${net}_all(x)) | (~mask & (${net}_integers)other));
}
static inline ${net}_vector ${net}_within(${net}_vector x, float limit) {
    return ${net}_where(x > ${net}_all(limit), limit, ${net}_where(x < ${net}_all(-limit), -limit, x));
}
static inline ${net}_vector ${net}_each_relu(${net}_vector x) {
    return ${net}_where(x < ${net}_all(0), 0, x);
}
// The first `count` lanes, and zeros after them.
static inline ${net}_vector ${net}_first(int count, ${net}_vector x) {
    static const float places[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return ${net}_where(${net}_load(places) >= ${net}_all((float)count), 0, x);
}
static inline float ${net}_total(${net}_vector x) {
    typedef float quarter __attribute__((vector_size(16)));
    quarter parts[${NET}_LANES / 4];
    memcpy(parts, &x, sizeof x);
    for (int i = 1; i < ${NET}_LANES / 4; i++) parts[0] += parts[i];
    return (parts[0][0] + parts[0][1]) + (parts[0][2] + parts[0][3]);
}
// A ratio of polynomials, within the rounding of a float.
static inline ${net}_vector ${net}_each_tanh(${net}_vector wide) {
    const ${net}_vector x = ${net}_within(wide, 9), z = x * x, zz = z * z;
    const ${net}_vector above =
        (1.0f + 0.133839852f * z) + zz * ((3.49900162e-3f + 2.06613404e-5f * z) + 1.3419901e-8f * zz);
    const ${net}_vector below =
        (1.0f + 0.467173067f * z) + zz * ((2.58902282e-2f + 3.29104688e-4f * z) + 7.804768e-7f * zz);
    return x * above / below;
}
// It is 1 / (1 + 2^n e^r), with a whole n and a small r. So even a tiny result has five digits.
static inline ${net}_vector ${net}_each_sigmoid(${net}_vector wide) {
    const ${net}_vector x = ${net}_within(wide, 87);
    const ${net}_integers power = __builtin_convertvector(127.5f - 1.44269504f * x, ${net}_integers);
    const ${net}_vector n = __builtin_convertvector(power - 127, ${net}_vector);
    const ${net}_vector r = n * -0.693147181f - x, rr = r * r;
    const ${net}_vector tail = (0.5f + 0.166666667f * r) + rr * ((4.16666667e-2f + 8.33333333e-3f * r) + 1.39e-3f * rr);
    return 1.0f / (1.0f + (${net}_vector)(power << 23) * ((1.0f + r) + rr * tail));
}
#else
static inline float ${net}_first(int count, float x) { return count > 0 ? x : 0; }
static inline float ${net}_total(float x) { return x; }
static inline float ${net}_each_relu(float x) { return ${net}_relu(x); }
static inline float ${net}_each_tanh(float x) { return tanhf(x); }
static inline float ${net}_each_sigmoid(float x) { return ${net}_sigmoid(x); }
#endif
