# SPDX-License-Identifier: GPL-2.0-only
# Lists the facts of a header in the project's style, for describe-header.

function fact(label, expression)
{
	print label "\t" expression
}

function field(declaration,    name, member)
{
	match(declaration, /[a-z0-9_]+(\[.*\])?$/)
	name = substr(declaration, RSTART)
	sub(/\[.*/, "", name)
	# Reserved fields are there to be replaced.
	if (name ~ /^reserved[0-9]*$/)
		return
	member = type "." name " (" substr(declaration, 1, RSTART - 2) ")"
	fact(member " offset", "offsetof(" type ", " name ")")
	fact(member " size", "sizeof(((" type " *)0)->" name ")")
}

{ sub(/[ \t]*\/\*.*\*\//, "") }

# The release changes while the ABI stays.
$2 ~ /^KTW_VERSION_/ { next }

$1 == "#define" && $2 ~ /^[A-Z0-9_]+$/ && NF > 2 {
	if ($3 ~ /^"/)
		fact($2 " " $3 " size", "sizeof(" $2 ")")
	else
		fact($2, $2)
}

/^(struct|enum) [a-z0-9_]+ \{$/ {
	type = $1 " " $2
	# Only the library creates an expiry, so that one may grow.
	if (type != "struct ktw_expiry")
		fact(type " size", "sizeof(" type ")")
	fact(type " alignment", "_Alignof(" type ")")
	next
}

/^\};/ { type = "" }

!type || !NF || /^\t+((struct|union) \{|\};)$/ { next }

type ~ /^enum/ {
	sub(/,/, "", $1)
	fact($1, $1)
	next
}

/^\t+[^,:(]+;$/ {
	gsub(/^\t+|;$/, "")
	field($0)
	next
}

{
	print FILENAME ":" FNR ": cannot read this member" >"/dev/stderr"
	exit 1
}
