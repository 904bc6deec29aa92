// An executor's charts. dygraphs writes labels as HTML, so it is given only numbers and the fixed
// words of this file.
/* global Dygraph */
import { el, show } from "./dom.js";
import * as format from "./format.js";

// Its legend needs inline styles, which the page's policy forbids.
Dygraph.PLUGINS.splice(Dygraph.PLUGINS.indexOf(Dygraph.Plugins.Legend), 1);

// dygraphs begins a dash pattern anew at each point, and these points are closer than one dash.
function plotDashedSteps({ drawingContext: pen, points, color }) {
    pen.save();
    pen.strokeStyle = color;
    pen.setLineDash([5, 4]);
    pen.beginPath();
    points.forEach(({ canvasx, canvasy }, i) => {
        pen.lineTo(canvasx, points[i - 1]?.canvasy ?? canvasy);
        pen.lineTo(canvasx, canvasy);
    });
    pen.stroke();
    pen.restore();
}

const FILLED = { fillGraph: true };
const LIMIT = { plotter: plotDashedSteps };
const MINUTE = 60000;

// A line is [column of the series, label, colour, options].
const CHARTS = [
    {
        title: "Threads", whole: true, namesResizes: true,
        lines: [["threads", "Started", "teal", { stepPlot: true }],
            ["active", "Busy", "blue", { ...FILLED, stepPlot: true }],
            ["core", "Core", "grey", LIMIT], ["max", "Max", "amber", LIMIT]],
    },
    {
        title: "Queue", whole: true,
        lines: [["backlog", "Backlog", "violet", FILLED], ["queued", "In memory", "blue"]],
    },
    {
        title: "Tasks a second, over 5 s", whole: true, seconds: 5, text: format.rate,
        lines: [["arrivals", "In", "blue"], ["completions", "Out", "teal", FILLED],
            ["rejections", "Rejected", "amber"], ["failures", "Failed", "red"]],
    },
    {
        title: "95th percentile", text: format.duration,
        lines: [["wait_p95_ms", "Wait", "violet", FILLED], ["run_p95_ms", "Run", "teal"]],
    },
];

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

const averaged = (column, seconds) => column.map((_, i) => {
    const recent = column.slice(Math.max(i + 1 - seconds, 0), i + 1);
    return recent.reduce((sum, value) => sum + value) / recent.length;
});

function resizesOf(series) {
    const resizes = [];
    for (let i = 1; i < series.at.length; i++) {
        const moved = ["core", "max"].filter((key) => series[key][i] !== series[key][i - 1]);
        const text = moved.map((key) => `${key} ${series[key][i - 1]} → ${series[key][i]}`);
        if (moved.length && series.max[i - 1])
            resizes.push({ at: series.at[i], text: text.join(", ") });
    }
    return resizes;
}

// The newest comes first, and older ones lose their words where those would overlap.
function markResizes(pen, area, graph, resizes, named) {
    let free = Infinity;
    pen.save();
    pen.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    pen.fillStyle = pen.strokeStyle = colour("muted");
    pen.setLineDash([2, 3]);
    for (const { at, text } of [...resizes].reverse()) {
        const x = Math.round(graph.toDomXCoord(at)) + 0.5;
        const width = pen.measureText(text).width + 5;
        const left = x - width < area.x ? x + 5 : x - width;
        pen.beginPath();
        pen.moveTo(x, area.y);
        pen.lineTo(x, area.y + area.h);
        pen.stroke();
        if (named && left + width <= free) {
            pen.fillText(text, left, area.y + 10);
            free = left - 5;
        }
    }
    pen.restore();
}

function minuteTicks(first, last) {
    const ticks = [];
    for (let v = Math.ceil(first / MINUTE) * MINUTE; v <= last - MINUTE / 6; v += MINUTE)
        ticks.push({ v, label: format.clock(v).slice(0, -3) });
    return ticks;
}

// About four round steps.
function valueTicks(highest, whole) {
    const text = whole ? format.short : format.duration;
    const wanted = Math.max(highest, whole ? 4 : 1) / 4;
    const unit = whole ? 1 : [60 * MINUTE, MINUTE].find((size) => wanted > size / 2) ?? 1;
    const power = unit * 10 ** Math.floor(Math.log10(wanted / unit));
    const step = [1, 2, 3, 5, 10].find((times) => times * power >= wanted) * power;
    return Array.from({ length: Math.ceil((wanted * 4) / step) + 1 },
        (_, i) => ({ v: i * step, label: i ? text(i * step) : "0" }));
}

class Chart {
    constructor(kind, point) {
        this.kind = kind;
        this.point = point;
        this.legend = el("div.legend");
        this.plot = el("div.plot", { role: "img" });
        this.root = el("section.card.chart",
            el("header", el("h2", kind.title), this.legend), this.plot);
    }

    fixedOptions() {
        const { lines } = this.kind;
        return {
            labels: ["Time", ...lines.map(([, label]) => label)],
            series: Object.fromEntries(lines.map(([, label, , options]) => [label, options ?? {}])),
            strokeWidth: 1.3, fillAlpha: 0.12, rightGap: 4, drawPoints: false, pointSize: 1,
            axisLabelFontSize: 11, axisLineColor: "transparent", interactionModel: {},
            highlightCallback: (event, at) => this.point(at),
            unhighlightCallback: () => this.point(null),
        };
    }

    draw(series, resizes) {
        const { lines, title, whole, seconds, namesResizes } = this.kind;
        this.columns = lines.map(([key]) => series[key])
            .map((column) => (seconds ? averaged(column, seconds) : column));
        const ticks = valueTicks(Math.max(...this.columns.flat()), whole);
        // A line that stays at zero would only hide the others.
        const drawn = this.columns.map((column, i) => (i && !column.some(Boolean) ? [] : column));
        const file = series.at.map((at, i) => [at, ...drawn.map((column) => column[i] ?? null)]);
        const options = {
            colors: lines.map(([, , name]) => colour(name)),
            gridLineColor: colour("grey"),
            gridLineWidth: 0.2,
            valueRange: [0, ticks.at(-1).v * (namesResizes ? 1.16 : 1.05)],
            axes: {
                x: { drawGrid: false, ticker: minuteTicks },
                y: { axisLabelWidth: 46, ticker: () => ticks },
            },
            underlayCallback: (pen, area, graph) =>
                markResizes(pen, area, graph, resizes, namesResizes),
        };
        if (this.graph) this.graph.updateOptions({ ...options, file });
        else this.graph = new Dygraph(this.plot, file, { ...this.fixedOptions(), ...options });
        this.graph.resize(); // It misses a scroll bar that takes some of its width.
        this.plot.ariaLabel = [`${title}, last 5 minutes`,
            ...resizes.map(({ at, text }) => `${text} at ${format.clock(at)}`)].join("; ");
    }

    describe(series, row, pointed) {
        const { lines, text = format.count } = this.kind;
        this.graph.setSelection(pointed ? row : false);
        show(this.legend, lines.map(([, label, name], i) =>
            el(`span.${name}`, label, " ", el("b", text(this.columns[i][row])))));
        this.root.firstChild.firstChild.dataset.at = pointed ? format.clock(series.at[row]) : "";
    }
}

export function charts() {
    let series, pointedAt = null;
    const all = CHARTS.map((kind) => new Chart(kind, point));

    // Pointing at one chart shows that second in all of them.
    function point(at) {
        pointedAt = at;
        const row = at === null ? -1 : series.at.findIndex((each) => each > at - 500);
        for (const chart of all)
            chart.describe(series, row < 0 ? series.at.length - 1 : row, row >= 0);
    }

    return {
        root: el("div.charts", all.map((chart) => chart.root)),
        draw(latest) {
            series = latest;
            all.forEach((chart) => chart.draw(series, resizesOf(series)));
            point(pointedAt);
        },
        close: () => all.forEach((chart) => chart.graph?.destroy()),
    };
}
