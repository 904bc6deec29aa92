// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

const SVG_TAGS = new Set(["svg", "rect", "path"]);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

// el("td.number", {title: "..."}, child...). The attributes are optional; false ones are left out.
export function el(selector, ...children) {
    const [tag, ...classes] = selector.split(".");
    const element = SVG_TAGS.has(tag)
        ? document.createElementNS("http://www.w3.org/2000/svg", tag)
        : document.createElement(tag);
    if (classes.length) element.setAttribute("class", classes.join(" ").trim());
    const { onclick, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
    element.onclick = onclick;
    for (const [name, value] of Object.entries(attributes))
        if ((value ?? false) !== false) element.setAttribute(name, value);
    element.append(...present(children));
    return element;
}

function update(old, fresh) {
    if (old.nodeName !== fresh.nodeName) {
        old.replaceWith(fresh);
    } else if (old.nodeType === Node.TEXT_NODE) {
        if (old.data !== fresh.data) old.data = fresh.data;
    } else {
        for (const name of old.getAttributeNames())
            if (!fresh.hasAttribute(name)) old.removeAttribute(name);
        for (const { name, value } of fresh.attributes)
            if (old.getAttribute(name) !== value) old.setAttribute(name, value);
        old.onclick = fresh.onclick;
        show(old, ...fresh.childNodes);
    }
}

// Changes only what differs, so that focus, selection and scrolling outlast a refresh.
export function show(parent, ...children) {
    const old = [...parent.childNodes];
    const fresh = present(children).map((each) => (each instanceof Node ? each : new Text(each)));
    fresh.forEach((node, i) => (i < old.length ? update(old[i], node) : parent.append(node)));
    old.slice(fresh.length).forEach((node) => node.remove());
}
