//! JIT-compiles a shader, and writes what it draws to a PNG file: `render.png` in the temporary directory, or
//! the one that the first argument names.
#![allow(unsafe_code, reason = "calling generated code")]

use std::error::Error;
use std::f64::consts::PI;
use std::fs::File;
use std::path::PathBuf;

use tinsel::shader::ShaderMath;
use tinsel::{FloatCond, FunctionBuilder, Jit, Llt, ModuleBuilder, Signature, Tier, Value};

const WIDTH: u32 = 640;
const HEIGHT: u32 = 400;
const RADIUS: f64 = 0.7;

fn float3(f: &mut FunctionBuilder, lanes: [f64; 3]) -> Value {
    let lanes = lanes.map(|lane| f.float(Llt::F32, lane));
    f.build_vector(&lanes)
}

fn scaled(f: &mut FunctionBuilder, color: Value, factor: Value) -> Value {
    let factor = f.splat(3, factor);
    f.fmul(color, factor)
}

fn mix(f: &mut FunctionBuilder, from: Value, to: Value, share: Value) -> Value {
    let share = f.shader().saturate(share);
    let share = f.splat(3, share);
    f.shader().lerp(from, to, share)
}

/// A glow with a logarithmic spiral in it.
fn sky(f: &mut FunctionBuilder, [x, y]: [Value; 2], distance: Value) -> Value {
    let (angle, winding) = (f.shader().atan2(y, x), f.shader().log(distance));
    let phase = f.shader().mad(winding, 2.0, angle);
    let phase = f.fmul(phase, 7.0);
    let wave = f.shader().sin(phase);
    let arms = f.shader().mad(wave, 0.35, 0.65);
    let falloff = f.shader().mad(distance, -3.0, 3.0 * RADIUS);
    let glow = f.shader().exp(falloff);
    let (night, light, share) =
        (float3(f, [0.002, 0.003, 0.015]), float3(f, [0.1, 0.3, 0.7]), f.fmul(glow, arms));
    mix(f, night, light, share)
}

/// A striped, shiny ball.
fn ball(f: &mut FunctionBuilder, [x, y]: [Value; 2], distance: Value) -> Value {
    let inward = f.fneg(distance);
    let depth = f.shader().mad(inward, distance, RADIUS * RADIUS);
    let depth = f.maxnum(depth, 0.0);
    let z = f.sqrt(depth);
    let point = f.build_vector(&[x, y, z]);
    let normal = f.shader().normalize(point);
    let mut facing = |direction| {
        let direction = float3(f, direction);
        let direction = f.shader().normalize(direction);
        let cosine = f.shader().dot(normal, direction);
        f.shader().saturate(cosine)
    };
    let (diffuse, halfway) = (facing([-0.55, 0.6, 0.58]), facing([-0.55, 0.6, 1.58]));

    let longitude = f.shader().atan2(x, z);
    let stripes = f.shader().mad(longitude, 5.0 / PI, y);
    let stripes = f.shader().frac(stripes);
    let stripe = f.shader().mad(stripes, 2.0, -1.0);
    let stripe = f.shader().abs(stripe);
    let stripe = f.shader().mad(stripe, 20.0, -10.0);
    let (orange, cream) = (float3(f, [0.9, 0.16, 0.02]), float3(f, [0.9, 0.8, 0.6]));
    let (paint, light) = (mix(f, orange, cream, stripe), f.shader().mad(diffuse, 0.85, 0.02));
    let (lit, white) = (scaled(f, paint, light), float3(f, [1.0; 3]));
    let highlight = f.shader().pow(halfway, 120.0);
    mix(f, lit, white, highlight)
}

/// `shade(x, y, pixel)` stores the three bytes of the color at that point.
fn shader() -> tinsel::Result<ModuleBuilder> {
    let mut module = ModuleBuilder::new();
    let mut f = module.function("shade", Signature::new(&[Llt::F32, Llt::F32, Llt::PTR], &[]))?;
    let [x, y, pixel] = f.params();
    let position = f.build_vector(&[x, y]);
    let distance = f.shader().length(position);
    let (inside, outside) = (ball(&mut f, [x, y], distance), sky(&mut f, [x, y], distance));
    let sharpness = f64::from(HEIGHT) / 2.0;
    let past_edge = f.shader().mad(distance, sharpness, 0.5 - RADIUS * sharpness);
    let blended = mix(&mut f, inside, outside, past_edge);
    // The sky's spiral has no value at the centre.
    let is_covered = f.fcmp(FloatCond::Ole, past_edge, 0.0);
    let color = f.select(is_covered, inside, blended);
    let encoded = f.shader().pow(color, 1.0 / 2.2);
    let levels = f.shader().mad(encoded, 255.0, 0.5);
    let bytes = f.fptoui(Llt::I8.with_lanes(3), levels);
    f.store(bytes, pixel);
    f.ret(&[]);
    f.finish()?;
    Ok(module)
}

fn main() -> Result<(), Box<dyn Error>> {
    let program = Jit::new(Tier::Optimizing)?.compile(&shader()?)?;
    let shade = program.function::<fn(f32, f32, *mut u8)>("shade")?;
    let color_at = |x, y| {
        let mut color = [0; 3];
        // SAFETY: It stores three bytes.
        unsafe { shade.call(x, y, color.as_mut_ptr()) };
        color
    };
    assert!(color_at(-0.216, 0.236).iter().all(|&level| level > 250), "the highlight is white");
    assert!(
        matches!(color_at(1.5, 1.0), [red, _, blue] if red < blue && blue < 80),
        "the corner is dark blue"
    );

    let from_centre = |at: u32, size: u32| (2.0 * at as f32 + 1.0 - size as f32) / HEIGHT as f32;
    let pixel = |at| color_at(from_centre(at % WIDTH, WIDTH), -from_centre(at / WIDTH, HEIGHT));
    let image: Vec<u8> = (0..WIDTH * HEIGHT).flat_map(pixel).collect();

    let path =
        std::env::args_os().nth(1).map_or_else(|| std::env::temp_dir().join("render.png"), PathBuf::from);
    let mut encoder = png::Encoder::new(File::create(&path)?, WIDTH, HEIGHT);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&image)?;
    writer.finish()?;
    println!("wrote {}", path.display());
    Ok(())
}
