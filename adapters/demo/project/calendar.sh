# Prints the number of days in February of a year.
days_in_february() {
  year=$1
  leap=$((year % 4 == 0 && year % 100 != 0))
  echo $((28 + leap))
}
