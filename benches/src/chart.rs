//! A chart of compile time against run time.

use std::fmt::Write;
use std::time::Duration;

/// A backend at one setting.
#[derive(Clone, Debug)]
pub struct Point {
    /// The backend and its setting. The first word picks the colour.
    pub label: &'static str,
    /// How long it compiled.
    pub compile: Duration,
    /// How long its code ran.
    pub run: Duration,
}

const LEFT: f64 = 60.0;
const RIGHT: f64 = 620.0;
const TOP: f64 = 40.0;
const BOTTOM: f64 = 320.0;

/// An SVG with compile time on a logarithmic axis, and run time relative to the fastest code.
pub fn draw(title: &str, points: &[Point]) -> String {
    let decade = |point: &Point| (point.compile.as_secs_f64() * 1e3).log10();
    let first = points.iter().map(decade).fold(f64::MAX, f64::min).floor();
    let last = points.iter().map(decade).fold(f64::MIN, f64::max).ceil().max(first + 1.0);
    let fastest = points.iter().map(|point| point.run).min().unwrap_or_default();
    let slowest = points.iter().map(|point| point.run.div_duration_f64(fastest)).fold(1.0, f64::max) + 0.2;
    let x = |decade: f64| LEFT + (decade - first) / (last - first) * (RIGHT - LEFT);
    let y = |ratio: f64| BOTTOM - (ratio - 0.8) / (slowest - 0.8) * (BOTTOM - TOP);

    let mut svg = String::from(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 370" font-family="sans-serif" font-size="12">"#,
    );
    svg += "\n<rect width=\"720\" height=\"370\" fill=\"white\"/>\n";
    let mut element = |text: String| _ = writeln!(svg, "{text}");
    let label = |x: f64, y: f64, anchor: &str, text: &str| {
        format!(r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}">{text}</text>"#)
    };
    element(label(
        LEFT,
        22.0,
        "start",
        &format!("{title}: run time, the fastest being 1, against compile time"),
    ));
    for decade in first as i32..=last as i32 {
        let x = x(decade.into());
        element(format!(r##"<path d="M{x:.0} {TOP}V{BOTTOM}" stroke="#ddd"/>"##));
        element(label(x, BOTTOM + 18.0, "middle", &format!("{} ms", 10f64.powi(decade))));
    }
    for ratio in (2..).map(|halves| f64::from(halves) / 2.0).take_while(|&ratio| ratio <= slowest) {
        element(format!(r##"<path d="M{LEFT} {:.0}H{RIGHT}" stroke="#ddd"/>"##, y(ratio)));
        element(label(LEFT - 8.0, y(ratio) + 4.0, "end", &format!("{ratio:.1}")));
    }
    for point in points {
        let (x, y) = (x(decade(point)), y(point.run.div_duration_f64(fastest)));
        let colour = match point.label.split(' ').next() {
            Some("Tinsel") => "#c2410c",
            Some("llc") => "#1d4ed8",
            _ => "#15803d",
        };
        element(format!(r#"<circle cx="{x:.0}" cy="{y:.0}" r="5" fill="{colour}"/>"#));
        element(label(x + 8.0, y - 6.0, "start", point.label));
    }
    svg + "</svg>\n"
}
