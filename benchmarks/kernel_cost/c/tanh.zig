// Bare-metal targets have no libm. This is the tanhf of the toolchain's own.
export fn tanhf(x: f32) f32 {
    return @import("std").math.tanh(x);
}
