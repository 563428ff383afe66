#!/bin/sh
# Prints the C source of the report's page: page/index.html with the style sheet and the scripts in it.
# The scripts become one module, so each `import` must be one line, and names at the top level must differ.
set -eu
cd "$(dirname "$0")/page"
export LC_ALL=C

page() {
    cat index.html
    echo '<style>'
    cat style.css
    echo '</style><script type="module">'
    sed -e '/^import /d' -e 's/^export //' ./*.js
    echo 'start();</script>'
}

echo 'const unsigned char vms_report_page[] = {'
page | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'
echo '0};'
