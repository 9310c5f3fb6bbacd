import { useQuery } from "@tanstack/preact-query";
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import type uPlot from "uplot";

const HEIGHT = 220;
const [AXIS_GAP, DIGIT_WIDTH] = [20, 7];
const DARK = matchMedia("(prefers-color-scheme: dark)");
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const STEP_OF_KEY = new Map([
  ["ArrowLeft", -1],
  ["ArrowRight", 1],
]);

/** Reads a colour from the style sheet, because a canvas cannot use CSS variables. */
export function colour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

export interface PlotConfig {
  data: uPlot.AlignedData;
  series: uPlot.Series[];
  scales: uPlot.Scales;
  xAxis: uPlot.Axis;
  tzDate?: uPlot.Options["tzDate"];
}

interface PlotProps {
  label: string;
  /** Returns what to draw. The plot is redrawn when this function or the theme changes. */
  draw(library: typeof uPlot): PlotConfig;
  /** Called with the index of the point that the pointer or the arrow keys have selected. */
  onPoint(index: number | undefined): void;
  /** Where a click on a point, or Enter, leads. `amount` is the height of the click on the scale of amounts. */
  addressAt(index: number, amount: number | undefined): string | undefined;
}

/** The first screen has no chart, so this part of the script is loaded only when one is drawn. */
function useLibrary(): typeof uPlot | undefined {
  const { data, error } = useQuery({ queryKey: ["uplot"], queryFn: () => import("uplot"), staleTime: "static" });
  if (error) throw error;
  return data?.default;
}

export function Plot({ label, draw, onPoint, addressAt }: PlotProps): VNode {
  const { route } = useLocation();
  const Library = useLibrary();
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const [isDark, setDark] = useState(DARK.matches);

  // `isDark` is a dependency because `colour` gives other values once the theme has changed.
  useLayoutEffect(() => {
    const element = holder.current;
    if (!element || !Library) return undefined;
    const config = draw(Library);
    const drawn = new Library(optionsFor(config, element, onPoint), config.data, element);
    const resizing = new ResizeObserver(() => drawn.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizing.observe(element);
    const onTheme = (): void => setDark(DARK.matches);
    DARK.addEventListener("change", onTheme);
    plot.current = drawn;
    return () => {
      DARK.removeEventListener("change", onTheme);
      resizing.disconnect();
      drawn.destroy();
    };
  }, [Library, draw, isDark, onPoint]);

  const keyboardIndex = useRef<number | undefined>(undefined);
  const open = (index: number | undefined, amount?: number): void => {
    const address = index === undefined ? undefined : addressAt(index, amount);
    if (address) route(address);
  };
  const tapped = useRef<number | undefined>(undefined);
  const onClick = (event: MouseEvent): void => {
    const drawn = plot.current;
    const index = drawn?.cursor.idx ?? undefined;
    // A finger cannot hover, so its first tap only shows the point's figures.
    const isFirstTap = event instanceof PointerEvent && event.pointerType === "touch" && tapped.current !== index;
    tapped.current = index;
    if (!isFirstTap) open(index, drawn?.posToVal(drawn.cursor.top ?? 0, "y"));
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Enter") open(keyboardIndex.current);
    const [step, drawn] = [STEP_OF_KEY.get(event.key), plot.current];
    if (step === undefined || !drawn) return;
    event.preventDefault();
    const [xs] = drawn.data;
    const start = step > 0 ? -1 : xs.length;
    keyboardIndex.current = Math.max(0, Math.min(xs.length - 1, (keyboardIndex.current ?? start) + step));
    drawn.setCursor({ left: drawn.valToPos(xs[keyboardIndex.current] ?? 0, "x"), top: 0 });
    // Two points may have the same time, and the cursor would always report the first of them.
    onPoint(keyboardIndex.current);
  };
  const onBlur = (): void => {
    keyboardIndex.current = undefined;
    plot.current?.setCursor({ left: -1, top: -1 });
  };

  return (
    <div
      ref={holder}
      class="plot"
      role="application"
      aria-label={`${label}. The left and right arrow keys go through its figures, and Enter shows the calls.`}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it takes the arrow keys.
      tabIndex={0}
      onKeyDown={onKeyDown}
      onClick={onClick}
      onBlur={onBlur}
    />
  );
}

function optionsFor(
  { series, scales, xAxis, tzDate }: PlotConfig,
  element: HTMLElement,
  onPoint: PlotProps["onPoint"],
): uPlot.Options {
  const axis: uPlot.Axis = {
    stroke: colour("muted"),
    font: `11px ${getComputedStyle(element).fontFamily}`,
    ticks: { show: false },
  };
  const yAxis: uPlot.Axis = {
    size: (_, labels: string[] | null) =>
      AXIS_GAP + DIGIT_WIDTH * Math.max(4, ...(labels ?? []).map(({ length }) => length)),
    space: 36,
    grid: { stroke: colour("line"), width: 1 },
    values: (_, splits) => splits.map((split) => COMPACT.format(split)),
  };
  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [10, 18, 0, 0],
    ms: 1,
    ...(tzDate && { tzDate }),
    scales,
    series: [{}, ...series],
    axes: [
      { ...axis, size: 28, space: 64, grid: { show: false }, ...xAxis },
      { ...axis, ...yAxis },
    ],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
  };
}

const HEADROOM = 1.08;

/** A scale for amounts that always includes 0. */
export const FROM_ZERO: uPlot.Scale = {
  range: (_, least, most) => [Math.min(0, least * HEADROOM), most > 0 ? most * HEADROOM : 1],
};
