# Draws CPU per update, from the benchmark's table, as an SVG bar chart.
BEGIN { FS = "\t" }

$3 != "" { measured[$1] = $3; against[$1] = $4 }

function add_bar(title, note, cost, colour) {
    if (cost == "") {
        return
    }
    bars++
    titles[bars] = title
    notes[bars] = note
    costs[bars] = cost + 0
    colours[bars] = colour
    if (costs[bars] > largest) {
        largest = costs[bars]
    }
}

function label(x, y, style, words) {
    printf "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, style, words
}

END {
    if (!("cpu/merge" in measured) || !("peer/client" in measured)) {
        print "The plot needs a run with the rows cpu/merge and peer/client." > "/dev/stderr"
        exit 1
    }
    floor = against["cpu/merge"]
    add_bar("Bare broker", "no subscriber: the floor", floor, "#8c959f")
    add_bar("roomstate", "merge, throttle and store", measured["cpu/merge"], "#0969da")
    add_bar("Forwarding", "to one client, broker only", measured["peer/client-forward"], "#d1a05b")
    add_bar("Broker + C client", "that only discards", measured["peer/client"], "#d1a05b")
    add_bar("Broker + Node-RED", "merge and throttle", measured["peer/node-red"], "#d1a05b")

    width = 760
    left = 200
    longest = 390
    top = 72
    pitch = 46
    height = top + bars * pitch + 12
    faint = "font-size=\"12\" fill=\"#59636e\""
    printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\"", width, height
    printf " viewBox=\"0 0 %d %d\" role=\"img\"", width, height
    print " font-family=\"Helvetica, Arial, sans-serif\" font-size=\"14\" fill=\"#1f2328\">"
    print "<title>CPU per update: roomstate and the alternatives</title>"
    print "<rect width=\"100%\" height=\"100%\" rx=\"6\" fill=\"#ffffff\"/>"
    label(20, 32, "font-size=\"17\" font-weight=\"bold\"", "CPU per update")
    label(20, 52, faint, "110-byte JSON updates over 1,000 rooms, all processes and threads. Shorter is better.")
    for (i = 1; i <= bars; i++) {
        y = top + (i - 1) * pitch
        size = longest * costs[i] / largest
        weight = titles[i] == "roomstate" ? " font-weight=\"bold\"" : ""
        label(left - 12, y + 15, "text-anchor=\"end\"" weight, titles[i])
        label(left - 12, y + 31, "text-anchor=\"end\" " faint, notes[i])
        printf "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"30\" fill=\"%s\"/>\n", left, y + 3, size, colours[i]
        multiple = i > 1 ? sprintf(" <tspan %s>(%.3g × floor)</tspan>", faint, costs[i] / floor) : ""
        label(left + size + 8, y + 23, weight, sprintf("%.3g µs%s", costs[i], multiple))
    }
    print "</svg>"
}
