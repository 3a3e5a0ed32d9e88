# Prices are in cents.

# discounted PRICE PERCENT
discounted() {
  echo $(($1 - $1 * $2 / 100))
}

# total PRICE QUANTITY: orders of ten or more get 10% off.
total() {
  if [ "$2" -gt 10 ]; then
    discounted $(($1 * $2)) 10
  else
    echo $(($1 * $2))
  fi
}
