# Makes a page of docs/ fit for a man page: its title and sections become man's sections, links
# become their text, and tables become lists, since a terminal is too narrow for their prose.

function without_links(text,    link) {
    while (match(text, /\[[^][]*\]\([^)]*\)/)) {
        link = substr(text, RSTART + 1, RLENGTH)
        text = substr(text, 1, RSTART - 1) substr(link, 1, index(link, "](") - 1) \
               substr(text, RSTART + RLENGTH)
    }
    return text
}

function split_row(row, cells,    count, i) {
    gsub(/\\\|/, "\001", row)
    gsub(/^\| *| *\| *$/, "", row)
    count = split(row, cells, / *\| */)
    for (i = 1; i <= count; i++)
        gsub(/\001/, "|", cells[i])
    return count
}

function print_row(row,    cells, count, i, text) {
    count = split_row(row, cells)
    for (i = 2; i <= count; i++)
        if (cells[i] != "")
            text = text (text == "" ? "" : "  \n  ") (columns > 2 ? "*" heads[i] ":* " : "") cells[i]
    printf "%s\n: %s\n\n", cells[1], text
}

/^```/ { in_code = !in_code }
in_code || /^```/ { print; next }
{ $0 = without_links($0) }
!/^\|/ { columns = 0 }
/^\|[-|: ]*$/ { next }
/^\|/ && !columns { columns = split_row($0, heads); next }
/^\|/ { print_row($0); next }
/^##? / { sub(/^#+/, "#"); print toupper($0); next }
/^###/ { sub(/^#/, "") }
{ print }
